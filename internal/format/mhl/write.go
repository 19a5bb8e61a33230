package mhl

import (
	"bytes"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"strconv"
	"time"
)

// WriteHash writes a file's record as the hash element of ASC MHL, on one line.
func WriteHash(out *bytes.Buffer, r Record) {
	out.WriteString("<hash><path")
	if r.Size >= 0 {
		fmt.Fprintf(out, ` size="%d"`, r.Size)
	}
	if !r.ModTime.IsZero() {
		fmt.Fprintf(out, ` lastmodificationdate="%s"`, r.ModTime.Format(time.RFC3339Nano))
	}
	out.WriteByte('>')
	xml.EscapeText(out, []byte(r.Path))
	out.WriteString("</path>")
	for _, sum := range r.Sums {
		name, text := elementOf(sum)
		fmt.Fprintf(out, "<%s>%s</%[1]s>", name, text)
	}
	out.WriteString("</hash>\n")
}

// elementOf undoes sumOf.
func elementOf(sum Sum) (name, text string) {
	switch sum.Algorithm {
	case "sha512":
		digest, _ := hex.DecodeString(sum.Digits)
		return "c4", formatC4(digest)
	case "xxh32":
		number, _ := strconv.ParseUint(sum.Digits, 16, 32)
		return "xxhash", strconv.FormatUint(number, 10)
	}
	return sum.Algorithm, sum.Digits
}

func formatC4(sum []byte) string {
	digits := make([]byte, c4Digits)
	for _, b := range sum {
		carry := int(b)
		for at := len(digits) - 1; at >= 0; at-- {
			carry += int(digits[at]) << 8
			digits[at], carry = byte(carry%len(c4Alphabet)), carry/len(c4Alphabet)
		}
	}
	for at, digit := range digits {
		digits[at] = c4Alphabet[digit]
	}
	return "c4" + string(digits)
}
