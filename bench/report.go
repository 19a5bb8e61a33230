package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"
	"time"
)

// A report prints Markdown as the results come, and publishes each section as it ends.
type report struct {
	filter   *regexp.Regexp
	docs     string // or "", to publish nothing
	failures int

	// Of the current section:
	name, text string
	columns    []string // until its first row
	filtered   bool
}

func (r *report) section(name string, measure func(*report)) {
	r.name, r.text, r.filtered = name, "", false
	began := time.Now()
	r.try(name, func() {
		measure(r)
		r.publish("performance.md", name, r.text)
	})
	if r.text != "" {
		fmt.Println()
		log.Printf("%s took %v", name, time.Since(began).Round(time.Second))
	}
}

func (r *report) try(what string, do func()) bool {
	succeeded := attempt(what, do)
	if !succeeded {
		r.failures++
	}
	return succeeded
}

func (r *report) wants(row string) bool {
	wanted := r.filter.MatchString(r.name + ": " + row)
	r.filtered = r.filtered || !wanted
	return wanted
}

func (r *report) print(text string) {
	r.text += text
	fmt.Print(text)
}

func (r *report) heading(columns ...string) { r.columns = columns }

// row measures and prints a row, if it is wanted.
func (r *report) row(name string, measure func() (cells []string)) {
	if !r.wants(name) {
		return
	}
	cells := []string{"failed"}
	r.try(name, func() { cells = measure() })
	if r.columns != nil {
		r.print(fmt.Sprintf("| %s |\n|%s\n", strings.Join(r.columns, " | "), strings.Repeat("---|", len(r.columns))))
		r.columns = nil
	}
	r.print(fmt.Sprintf("| %s | %s |\n", name, strings.Join(cells, " | ")))
}

func (r *report) publishes() bool { return r.docs != "" && !r.filtered }

// publish replaces what lies between two marks in a page.
func (r *report) publish(page, mark, text string) {
	if !r.publishes() {
		return
	}
	path, begin, end := r.docs+"/"+page, "<!-- bench: "+mark+" -->\n", "<!-- end -->"
	before, rest, found := strings.Cut(string(must(os.ReadFile(path))), begin)
	_, after, closed := strings.Cut(rest, end)
	if !found || !closed {
		fail("%s has no place for %q", page, mark)
	}
	check(os.WriteFile(path, []byte(before+begin+"\n"+text+"\n"+end+after), 0o666))
}

func duration(seconds float64) string {
	switch {
	case seconds == 0:
		return "-"
	case seconds < 0.001:
		return fmt.Sprintf("%.0f µs", 1e6*seconds)
	case seconds < 0.1:
		return fmt.Sprintf("%.3g ms", 1e3*seconds)
	}
	return fmt.Sprintf("%.3f s", seconds)
}

func multiple(ratio float64) string {
	switch {
	case ratio == 0:
		return "-"
	case ratio < 0.1:
		return fmt.Sprintf("%.2g", ratio)
	case ratio >= 100:
		return fmt.Sprintf("%.0f", ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}
