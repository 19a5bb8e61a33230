package main

import (
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/kdigest/kdigest/"

// floors reads the picture that opens the architecture's page. Each row's height is one
// less than that of the row above it, and a folder stands for those below it too.
func floors(t *testing.T) map[string]int {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	heights := map[string]int{}
	for n, row := range regexp.MustCompile(`(?m)^│ [A-Z][^│]*│(.*)│$`).FindAllStringSubmatch(string(page), -1) {
		for _, folder := range strings.Fields(row[1]) {
			if _, err := os.Stat(folder); err != nil {
				t.Errorf("the picture has %s: %v", folder, err)
			}
			heights[folder] = -n
		}
	}
	return heights
}

func TestImportsRunDownwards(t *testing.T) {
	heights := floors(t)
	heightOf := func(folder string) int {
		for above := folder; above != "."; above = filepath.Dir(above) {
			if height, drawn := heights[above]; drawn {
				return height
			}
		}
		t.Fatalf("%s is on no floor", folder)
		return 0
	}
	notProduct := map[string]bool{"bench": true, "build": true, "e2e": true, "tools": true, "internal/kerneltest": true}
	err := filepath.WalkDir(".", func(folder string, e fs.DirEntry, err error) error {
		switch {
		case err != nil || !e.IsDir() || folder == ".":
			return err
		case notProduct[folder] || strings.ContainsAny(e.Name()[:1], "._") || e.Name() == "testdata":
			return fs.SkipDir
		}
		found, _ := build.ImportDir(folder, 0)
		for _, imported := range found.Imports {
			if other, isOwn := strings.CutPrefix(imported, module); isOwn && heightOf(other) > heightOf(folder) {
				t.Errorf("%s imports %s, which is above it", folder, other)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
