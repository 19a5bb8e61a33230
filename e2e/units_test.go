package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func exampleUnit(t *testing.T, kind string) string {
	text, err := os.ReadFile("../examples/kdigest@." + kind)
	check(t, err)
	return string(text)
}

func TestExampleUnitsVerify(t *testing.T) {
	needTools(t, "systemd-analyze")
	p := newPlace(t)
	for _, kind := range []string{"service", "timer"} {
		p.write("kdigest@."+kind, []byte(exampleUnit(t, kind)))
	}
	// It only warns of a setting that it does not understand.
	if o := p.expect(0, "systemd-analyze", "verify", "--man=no", "./kdigest@srv-photos.service", "./kdigest@srv-photos.timer"); strings.Contains(o.stdout+o.stderr, "kdigest") {
		t.Error(o)
	}
}

// TestExampleServiceAlwaysScrubs runs the service's command with its environment.
func TestExampleServiceAlwaysScrubs(t *testing.T) {
	p := newPlace(t)
	unit := strings.NewReplacer("\\\n", " ", "$$", "$", "%f", p.path("my tree"), "%S", p.dir, "%i", "tree").Replace(exampleUnit(t, "service"))
	args := []string{"env"}
	for _, setting := range regexp.MustCompile(`"([A-Z_]+=[^"]*)"`).FindAllStringSubmatch(unit, -1) {
		args = append(args, setting[1])
	}
	args = append(args, regexp.MustCompile(`(?m)^ExecStart=(\S+) (\S+) '(.*)'$`).FindStringSubmatch(unit)[1:]...)
	night := func(status int, update, scrub string) {
		t.Helper()
		os.Remove(p.path("kdigest/tree.sum.scrub.json"))
		p.expect(status, args...)
		if u, s := p.read("kdigest/tree.sum.update.json"), p.read("kdigest/tree.sum.scrub.json"); !strings.HasPrefix(u, `{"exit":`+update) || !strings.HasPrefix(s, `{"exit":`+scrub) {
			t.Errorf("want %s and %s, got %s%s", update, scrub, u, s)
		}
	}
	check(t, os.Mkdir(p.path("kdigest"), 0o700))
	p.write("my tree/a", []byte("good"))
	night(0, "0", "0")

	// Only the update needs a journal.
	check(t, os.Mkdir(p.path("kdigest/tree.sum.kdigest/journal"), 0o700))
	night(2, "2", "0")
	check(t, os.Remove(p.path("kdigest/tree.sum.kdigest/journal")))

	p.write("my tree/a", []byte("evil"))
	night(1, "0", "1")
	p.write("my tree/a", []byte("longer"))
	night(1, "1", "1")
	p.write("my tree/a", []byte("good"))
	night(0, "0", "0")

	check(t, os.Truncate(p.path("my tree/a"), 0))
	night(1, "1", "1")
	args[slices.Index(args, "GUARD_OPTIONS=")] += "--volatile *"
	night(0, "0", "0")
}
