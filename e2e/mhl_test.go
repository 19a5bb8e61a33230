package e2e

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha512"
	"fmt"
	"math/big"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// c4 returns the C4 ID of some content.
func c4(content string) string {
	const alphabet = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
	sum := sha512.Sum512([]byte(content))
	number, digits := new(big.Int).SetBytes(sum[:]), make([]byte, 88)
	for at := range slices.Backward(digits) {
		_, digit := number.DivMod(number, big.NewInt(58), new(big.Int))
		digits[at] = alphabet[digit.Int64()]
	}
	return "c4" + string(digits)
}

// A shoot is a folder, day, with histories. Each of its clips holds the name that it was given first.
type shoot struct {
	place
	chains map[string][]string // the elements of each, by its history's folder
}

func (s shoot) film(names ...string) {
	for _, name := range names {
		s.write("day/"+name, []byte(path.Base(name)))
	}
}

func (s shoot) spoil(name string)  { s.write("day/"+name, []byte(strings.ToUpper(s.read("day/"+name)))) }
func (s shoot) remove(name string) { check(s, os.RemoveAll(s.path("day/"+name))) }

func (s shoot) move(from, to string) {
	check(s, os.MkdirAll(path.Dir(s.path("day/"+to)), 0o755))
	check(s, os.Rename(s.path("day/"+from), s.path("day/"+to)))
}

func (s shoot) edit(name, old, new string) {
	s.write("day/"+name, []byte(strings.Replace(s.read("day/"+name), old, new, 1)))
}

// seal adds a generation to a folder's history, and returns a reference to it from the top.
func (s shoot) seal(folder string, elements ...string) string {
	section := func(name, begins string) (text string) {
		for _, e := range elements {
			if strings.HasPrefix(e, begins) || begins == "<hash>" && strings.HasPrefix(e, "<directoryhash>") {
				text += e + "\n"
			}
		}
		if text == "" {
			return ""
		}
		return "<" + name + ">\n" + text + "</" + name + ">\n"
	}
	const declaration = `<?xml version="1.0" encoding="UTF-8"?>` + "\n"
	text := declaration + `<hashlist version="2.0" xmlns="urn:ASC:MHL:v2.0">
<creatorinfo><creationdate>2024-05-06T07:08:09+00:00</creationdate><hostname>cart</hostname><tool version="1">test</tool></creatorinfo>
<processinfo><process>in-place</process>` + section("ignore", "<pattern>") + "</processinfo>\n" +
		section("hashes", "<hash>") + section("references", "<hashlistreference>") + "</hashlist>\n"
	number := len(s.chains[folder]) + 1
	name := path.Join(folder, "ascmhl", fmt.Sprintf("%04d.mhl", number))
	s.write("day/"+name, []byte(text))
	s.chains[folder] = append(s.chains[folder], fmt.Sprintf("<hashlist sequencenr=\"%d\"><path>%s</path><c4>%s</c4></hashlist>\n", number, path.Base(name), c4(text)))
	s.write("day/"+folder+"/ascmhl/ascmhl_chain.xml",
		[]byte(declaration+`<ascmhldirectory xmlns="urn:ASC:MHL:DIRECTORY:v2.0">`+"\n"+strings.Join(s.chains[folder], "")+"</ascmhldirectory>\n"))
	return "<hashlistreference><path>" + name + "</path><c4>" + c4(text) + "</c4></hashlistreference>"
}

func hashOf(name string, inner ...string) string {
	return `<hash><path lastmodificationdate="2001-09-09T03:46:40+02:00">` + name + "</path>" + strings.Join(inner, "") + "</hash>"
}

func byMD5(action, content string) string {
	return fmt.Sprintf(`<md5 action="%s">%x</md5>`, action, md5.Sum([]byte(content)))
}

func bySHA1(action, content string) string {
	return fmt.Sprintf(`<sha1 action="%s">%x</sha1>`, action, sha1.Sum([]byte(content)))
}

func original(name string) string  { return hashOf(name, byMD5("original", path.Base(name))) }
func pattern(text string) string   { return "<pattern>" + text + "</pattern>" }
func wasCalled(name string) string { return "<previousPath>" + name + "</previousPath>" }

func renamed(from, to string) string {
	return hashOf(to, byMD5("verified", path.Base(from)), wasCalled(from))
}

func renamedFolder(from, to string) string {
	sum := byMD5("original", "")
	return "<directoryhash><path>" + to + "</path><content>" + sum + "</content><structure>" + sum + "</structure>" + wasCalled(from) + "</directoryhash>"
}

// Each case begins with one generation of a.mov and clips/b.mov, and every command must agree on it.
func TestASCMHL(t *testing.T) {
	nest := func(s shoot) string {
		s.film("card/c.mov")
		return s.seal("card", original("c.mov"))
	}
	for _, c := range []struct {
		name   string
		then   func(s shoot)
		status int
		says   string
	}{
		{"sound", func(s shoot) {}, 0, ""},
		{"a damaged clip", func(s shoot) { s.spoil("clips/b.mov") }, 1, "clips/b.mov"},
		{"a missing clip", func(s shoot) { s.remove("a.mov") }, 1, "a.mov"},
		{"a new clip", func(s shoot) { s.film("clips/late.mov") }, 1, "late.mov"},
		{"what macOS leaves", func(s shoot) { s.film(".DS_Store", "clips/.DS_Store", "ascmhl/._0001.mhl") }, 0, ""},
		{"a C4 ID for a digest", func(s shoot) { s.film("c.mov"); s.seal(".", hashOf("c.mov", "<c4>"+c4("c.mov")+"</c4>")) }, 0, ""},

		{"a generation of some files", func(s shoot) { s.film("c.mov"); s.seal(".", original("c.mov")) }, 0, ""},
		{"damage that only the first generation shows", func(s shoot) { s.film("c.mov"); s.seal(".", original("c.mov")); s.spoil("a.mov") }, 1, "a.mov"},
		{"damage that a generation records", func(s shoot) { s.spoil("a.mov"); s.seal(".", hashOf("a.mov", byMD5("failed", "A.MOV"))) }, 1, "a.mov"},
		{"damage that a generation calls original", func(s shoot) { s.spoil("a.mov"); s.seal(".", hashOf("a.mov", byMD5("original", "A.MOV"))) }, 1, "a.mov"},
		{"restored after failing", func(s shoot) { s.seal(".", hashOf("a.mov", byMD5("failed", "A.MOV"), bySHA1("original", "A.MOV"))) }, 0, ""},
		{"only ever failed", func(s shoot) { s.film("c.mov"); s.seal(".", hashOf("c.mov", byMD5("failed", "c.mov"))) }, 2, "c.mov: it has no digest"},
		{"a second algorithm", func(s shoot) { s.seal(".", hashOf("a.mov", byMD5("verified", "a.mov"), bySHA1("verified", "a.mov"))) }, 0, ""},
		{"a second algorithm that differs", func(s shoot) { s.seal(".", hashOf("a.mov", bySHA1("verified", "other"))) }, 1, "a.mov"},

		{"an altered manifest", func(s shoot) { s.edit("ascmhl/0001.mhl", "cart", "cast") }, 2, "0001.mhl: it has changed"},
		{"a missing manifest", func(s shoot) { s.seal("."); s.remove("ascmhl/0002.mhl") }, 2, "0002.mhl: no such file"},
		{"a gap in the chain", func(s shoot) {
			s.seal(".")
			s.seal(".")
			s.remove("ascmhl/0002.mhl")
			s.edit("ascmhl/ascmhl_chain.xml", s.chains["."][1], "")
		}, 2, "generation 3 in the place of 2"},
		{"a manifest beyond the chain", func(s shoot) { s.seal("."); s.edit("ascmhl/ascmhl_chain.xml", s.chains["."][1], "") }, 2, "0002.mhl: it is not in the chain"},
		{"no chain", func(s shoot) { s.remove("ascmhl/ascmhl_chain.xml") }, 2, "ascmhl_chain.xml: no such file"},
		{"a chain that is cut short", func(s shoot) { s.edit("ascmhl/ascmhl_chain.xml", "</ascmhldirectory>", "") }, 2, "cut short"},
		{"a digest that is none", func(s shoot) { s.seal(".", hashOf("a.mov", "<xxh64>zz</xxh64>")) }, 2, "0002.mhl: line 6: its xxh64 is no digest"},

		{"a rename", func(s shoot) { s.move("a.mov", "new/z.mov"); s.seal(".", renamed("a.mov", "new/z.mov")) }, 0, ""},
		{"a rename that was not made", func(s shoot) { s.seal(".", renamed("a.mov", "z.mov")) }, 1, "z.mov"},
		{"a rename of a damaged clip", func(s shoot) {
			s.spoil("a.mov")
			s.move("a.mov", "z.mov")
			s.seal(".", hashOf("z.mov", byMD5("verified", "A.MOV"), wasCalled("a.mov")))
		}, 1, "z.mov"},
		{"a name that is used again", func(s shoot) {
			s.move("a.mov", "z.mov")
			s.write("day/a.mov", []byte("second"))
			s.seal(".", hashOf("a.mov", byMD5("original", "second")), renamed("a.mov", "z.mov"))
		}, 0, ""},
		{"swapped names", func(s shoot) {
			s.move("a.mov", "x")
			s.move("clips/b.mov", "a.mov")
			s.move("x", "clips/b.mov")
			s.seal(".", renamed("a.mov", "clips/b.mov"), renamed("clips/b.mov", "a.mov"))
		}, 0, ""},
		{"a renamed folder", func(s shoot) { s.move("clips", "takes"); s.seal(".", renamedFolder("clips", "takes")) }, 0, ""},

		{"nested", func(s shoot) { s.seal(".", nest(s)) }, 0, ""},
		{"nested and damaged", func(s shoot) { s.seal(".", nest(s)); s.spoil("card/c.mov") }, 1, "card/c.mov"},
		{"nested twice and damaged", func(s shoot) {
			s.film("card/in/c.mov")
			s.seal(".", s.seal("card", strings.Replace(s.seal("card/in", original("c.mov")), "card/", "", 1)))
			s.spoil("card/in/c.mov")
		}, 1, "card/in/c.mov"},
		{"nested and gone further", func(s shoot) { s.seal(".", nest(s)); s.film("card/d.mov"); s.seal("card", original("d.mov")) }, 0, ""},
		{"nested and gone", func(s shoot) { s.seal(".", nest(s)); s.remove("card") }, 2, "card/ascmhl/ascmhl_chain.xml"},
		{"nested, gone and ignored", func(s shoot) { s.seal(".", nest(s)); s.remove("card"); s.seal(".", pattern("card/")) }, 0, ""},
		{"nested and begun again", func(s shoot) {
			s.seal(".", nest(s))
			s.spoil("card/c.mov")
			delete(s.chains, "card")
			s.seal("card", hashOf("c.mov", byMD5("original", "C.MOV")))
		}, 2, "card/ascmhl/0001.mhl: the history above refers to it"},
		{"nested and renamed", func(s shoot) {
			s.seal(".", nest(s))
			s.move("card", "roll")
			s.seal(".", renamedFolder("card", "roll"))
		}, 0, ""},
		{"nested and not referred to", func(s shoot) { nest(s) }, 0, ""},
		{"nested, not referred to and altered", func(s shoot) { nest(s); s.edit("card/ascmhl/0001.mhl", "cart", "cast") }, 2, "it has changed"},
		{"nested later, with a rename", func(s shoot) {
			s.seal("clips", original("b.mov"))
			s.move("clips/b.mov", "clips/z.mov")
			s.seal("clips", renamed("b.mov", "z.mov"))
		}, 0, ""},
		{"nested later, without a clip that is lost", func(s shoot) {
			s.remove("clips/b.mov")
			s.film("clips/c.mov")
			s.seal(".", s.seal("clips", original("c.mov")))
		}, 1, "clips/b.mov"},
		{"a reference that leads outside", func(s shoot) { s.seal(".", strings.Replace(nest(s), "card/", "../day/card/", 1)) }, 2, "no manifest of a history inside"},

		{"ignored", func(s shoot) {
			s.film("clips/x.tmp", "proxies/p.mov")
			s.seal(".", pattern("*.tmp"), pattern("proxies/"))
		}, 0, ""},
		{"ignored after it was listed", func(s shoot) { s.remove("clips"); s.seal(".", pattern("/clips")) }, 0, ""},
		{"ignored no longer", func(s shoot) {
			s.film("x.wav")
			s.seal(".", pattern("*.wav"))
			s.seal(".", pattern("ascmhl"), original("x.wav"))
			s.spoil("x.wav")
		}, 1, "x.wav"},
		{"all but clips ignored", func(s shoot) { s.film("clips/notes"); s.seal(".", pattern("*"), pattern("!*/"), pattern("!*.mov")) }, 0, ""},
		{"brought back", func(s shoot) { s.film("keep.tmp"); s.seal(".", pattern("*.tmp"), pattern("!keep.tmp")) }, 1, "keep.tmp"},
		{"ignored only in a nested history", func(s shoot) {
			nest(s)
			s.seal(".", s.seal("card", pattern("*.tmp")))
			s.film("x.tmp")
		}, 1, "x.tmp"},
		{"an ignored list", func(s shoot) {
			s.write("day/old/MD5SUMS", fmt.Appendf(nil, "%x  x\n", md5.Sum([]byte("x"))))
			s.film("old/x")
			s.seal(".", pattern("old"))
		}, 0, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := shoot{newPlace(t), map[string][]string{}}
			s.film("a.mov", "clips/b.mov")
			s.seal(".", original("a.mov"), original("clips/b.mov"))
			c.then(s)
			for _, command := range []string{"check day", "check day/ascmhl", "check -r .", "audit day/ascmhl day"} {
				o := s.command(strings.Fields("kdigest " + command + " --quiet")...).start().wait()
				if o.status != c.status || !strings.Contains(o.stdout+o.stderr, c.says) {
					t.Errorf("%s: want status %d and %q, got %v", command, c.status, c.says, o)
				}
			}
		})
	}
}

func TestASCMHLAgainstACopy(t *testing.T) {
	s := shoot{newPlace(t), map[string][]string{}}
	s.film("a.mov", "card/c.mov")
	s.seal(".", original("a.mov"), s.seal("card", original("c.mov")))
	s.expect(0, "cp", "-a", "day", "copy")
	s.expect(0, "kdigest", "check", "-C", "copy", "day")
	s.expect(0, "kdigest", "audit", "day/ascmhl", "copy")
	s.expect(0, "sh", "-c", "cd day/ascmhl && kdigest check 0001.mhl && kdigest check ascmhl_chain.xml && cd .. && kdigest check . ascmhl/0001.mhl")

	s.write("copy/card/c.mov", []byte("C.MOV"))
	s.expect(1, "kdigest", "check", "-C", "copy", "day")
	if o := s.expect(1, "kdigest", "audit", "day/ascmhl", "copy"); o.stdout != "corrupt: card/c.mov\n" {
		t.Errorf("the history's times do not tell rot: %v", o)
	}
	// Out of its history, a manifest cannot answer for the nested one.
	s.write("day/alone.mhl", []byte(s.read("day/ascmhl/0001.mhl")))
	s.expect(2, "kdigest", "check", "day/alone.mhl")
}
