package manifest

import "strings"

const (
	beginMessage   = "-----BEGIN PGP SIGNED MESSAGE-----"
	beginSignature = "-----BEGIN PGP SIGNATURE-----"
	endSignature   = "-----END PGP SIGNATURE-----"
)

// An armour is where a reader is in a clearsigned list.
type armour int

const (
	unsigned armour = iota
	outsideMessage
	inHeaders
	inMessage
	inSignature
)

// unwrap strips a signature's framing, and reports whether the line counts.
func (r *Reader) unwrap(line string) (text string, counts bool, problem *Problem) {
	trimmed := strings.TrimSpace(line)
	switch {
	case trimmed == beginMessage && r.armour <= outsideMessage:
		if r.armour == unsigned && r.entries > 0 {
			problem = damage("a signed part begins here, after entries that are not signed")
		}
		r.armour, r.signed = inHeaders, true
	case r.armour == unsigned && strings.HasPrefix(line, "untrusted comment: "): // signify
		r.signed = true
		if signature, ok := r.next(); ok && !isBase64(signature) {
			r.lines.unread(signature)
		}
	case r.armour == unsigned:
		return line, true, nil
	case r.armour == outsideMessage && trimmed != "":
		problem = &Problem{Reason: "outside the signed part"}
	case r.armour == inHeaders && trimmed == "":
		r.armour = inMessage
	case r.armour == inHeaders:
		if key, _, _ := strings.Cut(line, ": "); key != "Hash" && key != "Charset" && key != "Comment" && key != "NotDashEscaped" {
			problem = damage("not a header of a signed message")
		}
	case r.armour == inMessage && trimmed == beginSignature:
		r.armour = inSignature
	case r.armour == inMessage:
		return strings.TrimPrefix(line, "- "), true, nil
	case trimmed == endSignature:
		r.armour = outsideMessage
	}
	return "", false, problem
}
