package manifest

import "strings"

// gpg reads `gpg --print-md`: "name: 1234 ABCD ...", continued on further lines,
// and `gpg --print-mds`, which puts "TAG =" before the groups.
func (m mixture) gpg(text string) bool {
	if !m.beginsGPG(text) {
		return false
	}
	name, groups := cutGPGName(text)
	if groups == "" {
		next, _ := m.in.next()
		groups = next.text
	}
	tag, groups := cutGroupsTag(groups)
	// A digest without a name has no indentation to tell its lines from the next's.
	for width := groupWidth(groups); len(groups) < 1024; m.in.next() {
		next, _ := m.in.peek(0)
		if groupWidth(next) != width {
			break
		}
		groups += " " + next
	}
	m.emit(&fields{name: name, one: field{tag: tag, digest: strings.Join(strings.Fields(groups), "")}, layout: grouped})
	return true
}

func (m mixture) beginsGPG(text string) bool {
	_, groups := cutGPGName(text)
	if groups == "" { // a long name has a line of its own
		next, _ := m.in.peek(0)
		_, groups = cutGroupsTag(next)
		return isGrouped(groups) && len(strings.Fields(groups)) >= 4
	}
	_, groups = cutGroupsTag(groups)
	return isGrouped(groups)
}

func cutGPGName(text string) (name, groups string) {
	text = trimEnd(text)
	if i := strings.LastIndexByte(text, ':'); i >= 0 {
		return text[:i], text[i+1:]
	}
	return "", text
}

func cutGroupsTag(text string) (tag, groups string) {
	if tag, groups, ok := strings.Cut(text, " = "); ok && !strings.ContainsAny(strings.TrimSpace(tag), blanks) {
		return strings.TrimSpace(tag), groups
	}
	return "", text
}

// isGrouped reports whether text has enough groups to begin a digest, and nothing else.
func isGrouped(text string) bool {
	width := groupWidth(text)
	return width > 0 && countHex(text) >= max(16, 3*width)
}

// groupWidth returns how many digits each word has, or 0 if they are not equal
// groups of hexadecimal digits.
func groupWidth(text string) (width int) {
	for group := range strings.FieldsSeq(text) {
		if !isGroup(group) || width != 0 && len(group) != width {
			return 0
		}
		width = len(group)
	}
	return width
}

func isGroup(word string) bool {
	return (len(word) == 2 || len(word) == 4 || len(word) == 8) && isHex(word)
}

// hasGroups reports whether text has a good part of a digest in groups, and is not
// about a key.
func hasGroups(text string) bool {
	digits, groups := 0, 0
	for word := range strings.FieldsSeq(text) {
		if isGroup(word) {
			digits, groups = digits+len(word), groups+1
		}
	}
	return digits >= 14 && groups >= 3 && !strings.Contains(text, "ingerprint")
}
