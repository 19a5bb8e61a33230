package console

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/format/show"
)

func TestProgressLine(t *testing.T) {
	for want, got := range map[string]string{
		"1 file, 2.0 GB, 1.0 GB/s":                    progress(1, 2e9, 0, false, 2*time.Second),
		"3 files, 2.0 GB, 1.0 GB/s, 25%, 0:06 left":   progress(3, 2e9, 8e9, true, 2*time.Second),
		"0 files, 1.0 MB, 1.0 MB/s, 0%, 1:01:01 left": progress(0, 1e6, 3662e6, true, time.Second),
		"0 files, 0 B, 0 B/s":                         progress(0, 0, 5, true, time.Second),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzNamesAreHarmlessAndExact(f *testing.F) {
	for _, name := range []string{"plain", "\x1b]0;x\a", "\xff\"\\", "\u009b\u202e", "it's\n"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		line := Object(nil).Name("path", name).Line()
		if !show.Harmless(show.Name(name) + show.Escape(name) + string(line[:len(line)-1])) {
			t.Errorf("%q would reach a terminal raw", name)
		}
		var got struct {
			Path  string
			Exact []byte `json:"path_base64"`
		}
		if err := json.Unmarshal(line, &got); err != nil || got.Path != name && string(got.Exact) != name {
			t.Errorf("%q became %s: %v", name, line, err)
		}
	})
}

func TestResultsWaitForAFlush(t *testing.T) {
	out, err := os.Create(t.TempDir() + "/out")
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	c := New("test")
	c.Redirect(out)
	c.PrintText("line\n")
	before, _ := os.ReadFile(out.Name())
	c.Flush()
	if after, _ := os.ReadFile(out.Name()); len(before) != 0 || string(after) != "line\n" {
		t.Errorf("%q, and then %q", before, after)
	}
}
