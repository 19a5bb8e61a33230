package ascmhl

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kdigest/kdigest/internal/kerneltest"
)

func TestIgnoresAsGitDoes(t *testing.T) {
	_, err := exec.LookPath("git")
	kerneltest.Need(t, "git", err)
	names := strings.Fields("a.tmp keep.tmp a.mov #x !x [x d/a.tmp d/keep.tmp d/e/a.mov d/e/d e/d/a.mov f/d")
	dir := t.TempDir()
	git := func(args ...string) []string {
		command := exec.Command("git", args...)
		command.Dir, command.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, _ := command.Output() // its status is 1 if nothing is ignored
		return strings.Fields(string(out))
	}
	git("init")
	for _, patterns := range []string{
		"*.tmp", "d", "d/", "/d", "d/e", "/*.tmp", "d/*", "d/**", "**/d", "**/d/", "d/**/a.*", "**", "*/d/**", "?.[!m]*", "[a-k]*.tmp",
		"*.tmp !keep.tmp", "!keep.tmp *.tmp", "d/ !d/keep.tmp", "d/* !d/keep.tmp", "d/** !d/keep.tmp", "* !*/ !*.mov", "*.tmp !d",
		"#x", `\#x`, `\!x`, "[x", "/", "!", "a**v",
	} {
		if err := os.WriteFile(dir+"/.gitignore", []byte(strings.ReplaceAll(patterns, " ", "\n")), 0o666); err != nil {
			t.Fatal(err)
		}
		h := &History{rules: map[string][]rule{}}
		h.addPatterns(".", strings.Fields(patterns))
		got := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !h.Ignores(name) })
		if want := git(append([]string{"check-ignore", "--"}, names...)...); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", patterns, got, want)
		}
	}
}
