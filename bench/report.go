package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"regexp"
	"strings"
)

// A report prints Markdown as the results come, and keeps it by section.
type report struct {
	filter   *regexp.Regexp
	current  string
	columns  []string // until the section's first row
	sections map[string]string
	bars     []bar
}

type bar struct {
	label string
	ratio float64
}

func (r *report) section(name string, measure func(*report)) {
	r.current = name
	if measure(r); r.sections[name] != "" {
		fmt.Println()
	}
}

func (r *report) wants(row string) bool { return r.filter.MatchString(r.current + ": " + row) }

func (r *report) print(text string) {
	r.sections[r.current] += text
	fmt.Print(text)
}

func (r *report) heading(columns ...string) { r.columns = columns }

func (r *report) row(cells ...string) {
	if r.columns != nil {
		r.print(fmt.Sprintf("| %s |\n|%s\n", strings.Join(r.columns, " | "), strings.Repeat("---|", len(r.columns))))
		r.columns = nil
	}
	r.print(fmt.Sprintf("| %s |\n", strings.Join(cells, " | ")))
}

func (r *report) plot(label string, o outcome) { r.bars = append(r.bars, bar{label, o.ratio()}) }

// publish replaces what lies between each section's marks in the page, and draws the chart.
func (r *report) publish(dir string) {
	page := string(must(os.ReadFile(dir + "/performance.md")))
	for name, text := range r.sections {
		begin, end := "<!-- bench: "+name+" -->\n", "<!-- end -->"
		before, rest, found := strings.Cut(page, begin)
		_, after, closed := strings.Cut(rest, end)
		if !found || !closed {
			log.Fatalf("performance.md has no place for the table %q", name)
		}
		page = before + begin + "\n" + text + "\n" + end + after
	}
	check(os.WriteFile(dir+"/performance.md", []byte(page), 0o666))
	check(os.WriteFile(dir+"/performance.svg", []byte(chart(r.bars)), 0o666))
}

func chart(bars []bar) string {
	const width, left, top, step = 760, 270, 48, 24
	most := 1.0
	for _, b := range bars {
		most = max(most, math.Ceil(b.ratio))
	}
	x := func(ratio float64) float64 { return left + ratio/most*(width-left-50) }
	bottom := top + step*len(bars)
	var s strings.Builder
	fmt.Fprintf(&s, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="bold">kdigest's speed as a multiple of the best peer's, on two cores</text>
`, width, bottom+32)
	for i, b := range bars {
		y, colour := top+i*step, "#2b6cb0"
		if b.ratio < 1 {
			colour = "#c05621"
		}
		fmt.Fprintf(&s, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="17" fill="%s"/><text x="%.1f" y="%d">%.2f</text>`+"\n",
			left-10, y+13, b.label, left, y, x(b.ratio)-left, colour, max(x(b.ratio), x(1))+6, y+13, b.ratio)
	}
	fmt.Fprintf(&s, `<path d="M%.1f %d V%d" stroke="#000" stroke-dasharray="3"/><text x="%.1f" y="%d" text-anchor="middle">level with the best peer</text>
</svg>
`, x(1), top-6, bottom, x(1), bottom+18)
	return s.String()
}
