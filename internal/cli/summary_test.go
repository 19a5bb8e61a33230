package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kdigest/kdigest/internal/compare"
)

func TestALateSignalLeavesTheFinishedSummary(t *testing.T) {
	var in invocation
	in.summary = filepath.Join(t.TempDir(), "summary")
	in.differs()
	in.finishSummary()
	err := in.writeSummaryOnce(compare.Trouble, &compare.Tally{})
	if text, _ := os.ReadFile(in.summary); err != nil || !strings.HasPrefix(string(text), `{"exit":1,`) {
		t.Errorf("%v, and the summary is %q", err, text)
	}
}
