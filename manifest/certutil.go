package manifest

import "strings"

func cutCertutilHeading(text string) (tag, name string, ok bool) {
	tag, name, ok = strings.Cut(trimEnd(text), " hash of ")
	name, colon := strings.CutSuffix(name, ":")
	return tag, name, ok && colon && !strings.Contains(tag, " ")
}

func beginsCertutil(text string) bool {
	_, _, ok := cutCertutilHeading(text)
	return ok
}

// certutil reads "SHA256 hash of NAME:", and the digest on the next line.
func (m mixture) certutil(text string) bool {
	if status, ok := strings.CutPrefix(text, "CertUtil: "); ok {
		if strings.Contains(status, "FAILED") {
			m.damaged("certutil failed to hash a file here")
		}
		return true
	}
	tag, name, ok := cutCertutilHeading(text)
	if !ok {
		return false
	}
	next, _ := m.in.peek(0)
	digits := strings.Join(strings.Fields(next), "")
	if !isHex(digits) {
		if ok = m.algorithms.isTag(tag); ok {
			m.damaged("no digest follows this certutil heading")
		}
		return ok
	}
	m.in.next()
	if groupWidth(next) == 2 { // older versions space the bytes, and say "hash of file NAME"
		name = strings.TrimPrefix(name, "file ")
	}
	m.emit(&fields{name: name, one: field{tag: tag, digest: digits}, layout: ownLayout})
	return true
}
