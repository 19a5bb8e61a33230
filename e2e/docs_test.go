package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The manual's transcripts are run as they stand. Each page has one shell and one empty directory.
//
//	```console            "$ " begins a command, and the lines after it are its output and errors
//	<!-- setup ... -->    commands that the reader need not see, which must succeed
//	<!-- needs TOOL... -->  programs without which the page is skipped
//	<!-- save NAME -->    the next fenced block is a file
//
// In the output, … stands for any text, and on a line by itself for any lines. The time of a run
// matches any other, and the directory is called /srv.

var updateDocs = flag.Bool("docs.update", false, "rewrite the output in the manual's transcripts where it differs")

// setupFunctions are for a page's hidden commands.
const setupFunctions = `
# plant FILE... makes old files of 10 kB, each with its own content and mtime.
plant() {
	for name; do
		mkdir -p "$(dirname "$name")"
		yes "$(sha512sum <<<"$name")" | head -c 10000 >"$name"
		touch -d "@$((1561975200 + 61 * planted++))" "$name"
	done
}
# rot FILE [OFFSET] changes a byte, and keeps the mtime.
rot() {
	local mtime=$(stat -c %y "$1")
	printf '~' | dd of="$1" bs=1 seek="${2:-0}" conv=notrunc status=none
	touch -d "$mtime" "$1"
}
`

// asOnSeparateDisks takes out what depends on the file system of the test's directory.
var asOnSeparateDisks = strings.NewReplacer(
	", not from the medium for certain", ", from the medium",
	", though perhaps from a cache: the medium cannot be reached here for certain", "",
)

var (
	storageRemark  = regexp.MustCompile(`(?m)^kdigest: .*(on the same device as the source|cannot bypass the page cache|on this file system perhaps from a cache).*\n`)
	timeOfRun      = regexp.MustCompile(`(mtime )?\d{4}-\d\d-\d\dT\d\d:?\d\d:?\d\d(-\d+)?`)
	pagePart       = regexp.MustCompile("(?ms)^<!-- (setup|needs)\\s(.*?)-->$|^(?:<!-- save (\\S+) -->\n)?```(\\w*)\n(.*?)^```$")
	commandLine    = regexp.MustCompile(`(?m)^\$ (.*)\n`)
	fencedOrHidden = regexp.MustCompile("(?ms)^```.*?^```$|<!--.*?-->")
)

func manualPages(t *testing.T) []string {
	pages := []string{"../README.md", "../CHANGELOG.md"}
	for _, pattern := range []string{"../docs/*.md", "../docs/*/*.md"} {
		found, err := filepath.Glob(pattern)
		check(t, err)
		pages = append(pages, found...)
	}
	return pages
}

func readPage(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

// A shownCommand has its output in page[from:to].
type shownCommand struct {
	line     string
	from, to int
}

// A transcript's script ends the output of each command, and all that comes before one, with a NUL.
type transcript struct {
	script   string
	commands []shownCommand
	tools    []string
	files    map[string]string
}

func parseTranscript(page string) transcript {
	const mark = "status=$?; printf '\\0'; (exit $status)\n"
	tr := transcript{script: "exec 2>&1; umask 022" + setupFunctions, files: map[string]string{}}
	for _, at := range pagePart.FindAllStringSubmatchIndex(page, -1) {
		group := func(n int) string { return page[max(at[2*n], 0):max(at[2*n+1], 0)] }
		switch {
		case group(1) == "needs":
			tr.tools = append(tr.tools, strings.Fields(group(2))...)
		case group(1) == "setup":
			tr.script += "set -e\n" + group(2) + "\nset +e\n"
		case group(3) != "":
			tr.files[group(3)] = group(5)
		case group(4) == "console":
			start, end := at[10], at[11]
			for n, line := range commandLine.FindAllStringSubmatchIndex(group(5), -1) {
				if n > 0 {
					tr.commands[len(tr.commands)-1].to = start + line[0]
				}
				command := group(5)[line[2]:line[3]]
				tr.commands = append(tr.commands, shownCommand{command, start + line[1], end})
				tr.script += mark + command + "\n" + mark
			}
		}
	}
	tr.script += "exit 0\n"
	return tr
}

// fitsShown reports whether a command's output is what the page shows.
func fitsShown(command, output, shown string) bool {
	if strings.HasPrefix(command, "kdigest copy ") { // each destination goes at its own pace
		output, shown = sortedLines(output), sortedLines(shown)
	}
	timeless := func(text string) string {
		return timeOfRun.ReplaceAllStringFunc(text, func(time string) string {
			if strings.HasPrefix(time, "mtime") {
				return time
			}
			return "TIME"
		})
	}
	var pattern strings.Builder
	for line := range strings.Lines(timeless(shown)) {
		if line == "…\n" {
			pattern.WriteString(`(.*\n)+`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
		}
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(timeless(output))
}

func sortedLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func TestManualTranscripts(t *testing.T) {
	checkout, err := filepath.Abs("..")
	check(t, err)
	for _, path := range manualPages(t) {
		page := readPage(t, path)
		tr := parseTranscript(page)
		if len(tr.commands) == 0 {
			continue
		}
		t.Run(strings.TrimPrefix(path, "../"), func(t *testing.T) {
			t.Parallel()
			outputs := tr.run(newPlace(t), checkout)
			updated := page
			for n, c := range slices.Backward(tr.commands) {
				if shown := page[c.from:c.to]; !fitsShown(c.line, outputs[n], shown) {
					updated = updated[:c.from] + outputs[n] + updated[c.to:]
					t.Errorf("%s:%d: $ %s\nthe page shows:\n%sbut it prints:\n%s", path, strings.Count(page[:c.from], "\n"), c.line, shown, outputs[n])
				}
			}
			if *updateDocs && updated != page {
				check(t, os.WriteFile(path, []byte(updated), 0o666))
			}
		})
	}
}

// run returns the output of each command.
func (tr transcript) run(p place, checkout string) (outputs []string) {
	needTools(p, "bash")
	for _, tool := range tr.tools {
		if found := cloudTool(p.T, tool); filepath.IsAbs(found) {
			tr.script = fmt.Sprintf("%s() { %q \"$@\"; }\n", tool, found) + tr.script
		}
	}
	for name, content := range tr.files {
		p.write(name, []byte(content))
	}
	dir, err := filepath.EvalSymlinks(p.dir)
	check(p, err)
	o := p.command("env", "TZ=UTC", "LC_ALL=C.UTF-8", "CLONE="+checkout, "bash", "-c", tr.script).start().wait()
	parts := strings.Split(o.stdout, "\x00")
	if o.status != 0 || len(parts) != 2*len(tr.commands)+1 {
		p.Fatalf("the page stopped with status %d after %d commands:\n%s", o.status, len(parts)/2, parts[len(parts)-1])
	}
	for n := range tr.commands {
		output := strings.ReplaceAll(parts[2*n+1], dir, "/srv")
		outputs = append(outputs, asOnSeparateDisks.Replace(storageRemark.ReplaceAllString(output, "")))
	}
	return outputs
}

var (
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns those that GitHub makes of a page's headings.
func anchors(page string) (all []string) {
	for _, h := range heading.FindAllStringSubmatch(fencedOrHidden.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return all
}

func TestManualLinks(t *testing.T) {
	for _, path := range manualPages(t) {
		for _, link := range linkTarget.FindAllStringSubmatch(fencedOrHidden.ReplaceAllString(readPage(t, path), ""), -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			name, anchor, _ := strings.Cut(link[1], "#")
			target := path
			if name != "" {
				target = filepath.Join(filepath.Dir(path), name)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(anchors(readPage(t, target)), anchor) {
				t.Errorf("%s: %s has no such heading", path, link[1])
			}
		}
	}
}
