package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
)

func TestListsPastALimitAreRefused(t *testing.T) {
	const sum = "900150983cd24fb0d6963f7d28e17f72"
	const object, hash = `{"name":"a","md5":"` + sum + `"}`, "<hash><file>a</file><md5>" + sum + "</md5></hash>"
	long, nearly, repeat := strings.Repeat("x", 2<<20), strings.Repeat("x", 1<<20-100), strings.Repeat
	packed := func(text string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		w.Write([]byte(text))
		check(t, w.Close())
		return out.String()
	}
	// A gzip file may be many in a row. Each of these is a gigabyte.
	bomb := func(start, unit string) string {
		return packed(start) + repeat(packed(repeat(unit, 1<<20/len(unit))), 1024)
	}
	var many strings.Builder
	for n := range 9_000 {
		fmt.Fprintf(&many, `{"Path":"%s/%d","Size":0,"IsDir":true},`, repeat("folder", 200), n)
	}
	p := newPlace(t)
	p.write("a", []byte("abc"))
	for _, c := range []struct{ name, text, cause string }{
		{"string", "[" + object + `,{"note":"` + long + `"}]`, "limit of 1 MiB"},
		{"key", `{"` + long + `":1}`, "limit of 1 MiB"},
		{"number", `{"size":` + repeat("1", 2<<20) + "}", "limit of 1 MiB"},
		{"string-within", "[" + object + `,{"note":"` + nearly + `"}]`, ""},
		{"arrays", `{"a":` + repeat("[", 1<<20), "limit of 64"},
		{"objects", repeat(`{"a":`, 64) + object + repeat("}", 64), "limit of 64"},
		{"objects-within", repeat(`{"a":`, 63) + object + repeat("}", 63), ""},
		{"digests", `{"name":"a"` + repeat(`,"md5":"`+sum+`"`, 1000) + "}", "limit of 64"},
		{"text", "<hashlist><hash><file>" + long, "limit of 1 MiB"},
		{"text-in-pieces", "<hashlist><hash><file>" + repeat(nearly+"<!---->", 3), "limit of 1 MiB"},
		{"attribute", `<hashlist a="` + long + `">`, "limit of 1 MiB"},
		{"comment", "<hashlist>" + hash + "<!--" + long, "limit of 1 MiB"},
		{"elements", "<hashlist>" + repeat("<a>", 64) + repeat("</a>", 64) + hash + "</hashlist>", "limit of 64"},
		{"elements-within", "<hashlist>" + repeat("<a>", 63) + repeat("</a>", 63) + hash + "</hashlist>", ""},
		{"entities", `<!DOCTYPE hashlist [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><hashlist><hash><file>&b;</file></hash></hashlist>`, "entity"},
		{"bomb-of-zeros", bomb("", "\x00"), " "},
		{"bomb-of-one-line", bomb("", "x"), "limit of 1 MiB"},
		{"bomb-of-blank-lines", bomb(sum+"  a\n", "\n"), "limit of 200 times"},
		{"bomb-of-strings", bomb("["+object, `,"`+repeat("x", 61)+`"`), "limit of 200 times"},
		{"bomb-of-comments", bomb("<hashlist>"+hash, "<!--"+repeat(" ", 57)+"-->"), "limit of 200 times"},
		{"packed-within", packed("[" + many.String() + object + "]"), ""},
	} {
		p.write(c.name, []byte(c.text))
		o := p.command("kdigest", "check", c.name).start().wait()
		isRefused := o.status == 2 && strings.Contains(o.stderr, c.name+": ") && strings.Contains(o.stderr, c.cause)
		if c.cause == "" && o.status != 0 || c.cause != "" && !isRefused {
			t.Errorf("%s: want %q, got %v", c.name, c.cause, o)
		}
	}
}
