package mhl

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// This file writes the manifests and chains of ASC MHL, in the order of its XSD.

// Tool is what a manifest calls its writer.
const Tool = "kdigest"

// HasAlgorithm reports whether ASC MHL has an element for one, by kdigest's name.
func HasAlgorithm(name string) bool {
	return slices.Contains([]string{"md5", "sha1", "sha512", "xxh128", "xxh3", "xxh64"}, name)
}

// CanHold reports whether a name can be written in XML, and read back the same.
func CanHold(name string) bool {
	barred := func(c rune) bool { return c < ' ' && c != '\t' && c != '\n' && c != '\r' || c == 0xfffe || c == 0xffff }
	return utf8.ValidString(name) && !strings.ContainsFunc(name, barred) && name == strings.Trim(name, "\t\r\n")
}

// FolderSums are the two digests of a directory.
type FolderSums struct{ Content, Structure Sum }

// A Generation is all of a manifest but its hashes.
type Generation struct {
	Created           time.Time
	Host, ToolVersion string
	Root              *FolderSums // or nil
	Patterns          []string
	References        []Record // to the manifests of nested histories
}

const declaration = `<?xml version="1.0" encoding="UTF-8"?>` + "\n"

func escaped(text string) string {
	var out strings.Builder
	xml.EscapeText(&out, []byte(text))
	return out.String()
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05+00:00") }

// modified returns the attribute, for a time that has one.
func modified(t time.Time) string {
	if year := t.UTC().Year(); t.IsZero() || year < 1 || year > 9999 {
		return ""
	}
	return ` lastmodificationdate="` + stamp(t) + `"`
}

// Around returns the text before and after the hashes, if there are any.
func (g *Generation) Around(hasHashes bool) (head, tail []byte) {
	out := bytes.NewBufferString(declaration + `<hashlist version="2.0" xmlns="urn:ASC:MHL:v2.0">` + "\n")
	fmt.Fprintf(out, "  <creatorinfo>\n    <creationdate>%s</creationdate>\n    <hostname>%s</hostname>\n", stamp(g.Created), escaped(g.Host))
	fmt.Fprintf(out, "    <tool version=\"%s\">%s</tool>\n  </creatorinfo>\n", escaped(g.ToolVersion), Tool)
	out.WriteString("  <processinfo>\n    <process>transfer</process>\n")
	if g.Root != nil {
		out.WriteString("    <roothash>\n")
		g.writeFolderSums(out, *g.Root)
		out.WriteString("    </roothash>\n")
	}
	out.WriteString("    <ignore>\n")
	for _, pattern := range g.Patterns {
		fmt.Fprintf(out, "      <pattern>%s</pattern>\n", escaped(pattern))
	}
	out.WriteString("    </ignore>\n  </processinfo>\n")
	end := new(bytes.Buffer)
	if hasHashes {
		out.WriteString("  <hashes>\n")
		end.WriteString("  </hashes>\n")
	}
	if len(g.References) > 0 {
		end.WriteString("  <references>\n")
		for _, r := range g.References {
			fmt.Fprintf(end, "    <hashlistreference>\n%s    </hashlistreference>\n", reference(r, "      "))
		}
		end.WriteString("  </references>\n")
	}
	return out.Bytes(), append(end.Bytes(), "</hashlist>\n"...)
}

func reference(r Record, indent string) string {
	_, id := elementOf(r.Sums[0])
	return fmt.Sprintf("%s<path>%s</path>\n%[1]s<c4>%[3]s</c4>\n", indent, escaped(r.Path), id)
}

// WriteFile writes a file's hash element, with the action of each digest.
func (g *Generation) WriteFile(out io.Writer, r Record) {
	fmt.Fprintf(out, "    <hash>\n      <path size=\"%d\"%s>%s</path>\n", r.Size, modified(r.ModTime), escaped(r.Path))
	var elements []string
	for _, sum := range r.Sums {
		action := "original"
		if sum.Failed {
			action = "failed"
		} else if sum.Verified {
			action = "verified"
		}
		name, text := elementOf(sum)
		elements = append(elements, fmt.Sprintf("      <%s action=%q hashdate=%q>%s</%[1]s>\n", name, action, stamp(g.Created), text))
	}
	slices.Sort(elements)
	fmt.Fprintf(out, "%s    </hash>\n", strings.Join(elements, ""))
}

// WriteFolder writes a directoryhash element.
func (g *Generation) WriteFolder(out io.Writer, path string, modTime time.Time, sums FolderSums) {
	fmt.Fprintf(out, "    <directoryhash>\n      <path%s>%s</path>\n", modified(modTime), escaped(path))
	g.writeFolderSums(out, sums)
	io.WriteString(out, "    </directoryhash>\n")
}

func (g *Generation) writeFolderSums(out io.Writer, sums FolderSums) {
	write := func(container string, sum Sum) {
		name, text := elementOf(sum)
		fmt.Fprintf(out, "      <%s>\n        <%s hashdate=%q>%s</%[2]s>\n      </%[1]s>\n", container, name, stamp(g.Created), text)
	}
	write("content", sums.Content)
	write("structure", sums.Structure)
}

// Chain returns the text of a chain of manifests.
func Chain(manifests []Record) []byte {
	out := bytes.NewBufferString(declaration + `<ascmhldirectory xmlns="urn:ASC:MHL:DIRECTORY:v2.0">` + "\n")
	for _, r := range manifests {
		fmt.Fprintf(out, "  <hashlist sequencenr=\"%d\">\n%s  </hashlist>\n", r.Number, reference(r, "    "))
	}
	return append(out.Bytes(), "</ascmhldirectory>\n"...)
}
