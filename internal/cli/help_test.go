package cli

import (
	"strings"
	"testing"
)

func TestBriefHelpFitsAScreen(t *testing.T) {
	screens := map[string]string{"kdigest": overview(true)}
	for _, c := range commands() {
		screens[c.name] = c.help(c.name, true)
		for _, o := range c.options {
			if !strings.Contains(c.help(c.name, false), "--"+o.Long+" ") {
				t.Errorf("%s --help lacks --%s", c.name, o.Long)
			}
		}
	}
	for name, screen := range screens {
		if lines := strings.Count(screen, "\n"); lines > 24 || !strings.Contains(screen, "Examples:") {
			t.Errorf("%s -h has %d lines:\n%s", name, lines, screen)
		}
		for line := range strings.Lines(screen) {
			if len(line) > 81 {
				t.Errorf("%s -h has a line of %d columns: %s", name, len(line)-1, line)
			}
		}
	}
}
