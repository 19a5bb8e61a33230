package manifest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kdigest/kdigest/digest"
)

// This file reads the digests that are made of other digests: S3's ETags, and Git's trees.

const (
	md5Width = 32
	emptyMD5 = "d41d8cd98f00b204e9800998ecf8427e"
)

// cutETag takes apart "HEX" in quotes, and HEX-PARTS with or without them.
func cutETag(word string) (digits string, parts int, ok bool) {
	if len(word) < md5Width+2 || word[0] != '"' && word[md5Width] != '-' {
		return "", 0, false
	}
	if word[0] == '"' {
		if word, ok = strings.CutSuffix(word[1:], `"`); !ok {
			return "", 0, false
		}
	}
	digits, count, multipart := strings.Cut(word, "-")
	if multipart {
		if parts, _ = strconv.Atoi(count); parts < 1 || parts > digest.MaxParts || count != strconv.Itoa(parts) {
			return "", 0, false
		}
	}
	return digits, parts, len(digits) == md5Width && isHex(digits)
}

func isETag(word string) bool {
	_, _, ok := cutETag(word)
	return ok
}

// isBeheadedETag reports whether a word is an ETag without its first byte.
func isBeheadedETag(word string) bool { return isETag("0"+word) || isETag(`"`+word) }

// isFolderObject reports whether an entry is of the empty object with which S3 marks a
// folder. A download has no such file.
func isFolderObject(e *Entry, f field, claim *Claim) bool {
	return claim != nil && claim.ETag && strings.HasSuffix(e.Name, "/") && (e.Size == 0 || strings.EqualFold(f.digest, emptyMD5))
}

// asETag undoes what JSON or XML has done to the quotes of an ETag.
func asETag(pasted string) string {
	pasted = strings.NewReplacer(`\"`, `"`, "&quot;", `"`).Replace(pasted)
	if inner := strings.Trim(pasted, `",`); strings.HasPrefix(pasted, `"`) && isListedETag(inner) {
		return `"` + inner + `"`
	}
	return pasted
}

// cutTreeTag returns the algorithm of a tag such as TREE-SHA256.
func cutTreeTag(tag string) (algorithm string, ok bool) {
	n := len(TreeTag)
	if len(tag) <= n || !strings.EqualFold(tag[:n], TreeTag) {
		return "", false
	}
	return tag[n:], strings.EqualFold(tag[n:], "sha1") || strings.EqualFold(tag[n:], "sha256")
}

// blobTag is that of Git's ID of a file.
const blobTag = "git-blob"

// hasComposites reports whether S3 makes composite checksums by an algorithm.
func hasComposites(tag string) bool {
	a := digest.Builtin(tag)
	return a != nil && slices.Contains([]string{"crc32", "crc32c", "md5", "sha1", "sha256", "sha512", "xxh64", "xxh3", "xxh128"}, a.Name())
}

// cutComposite takes apart S3's BASE64-PARTS, whose count may have been left out after the hyphen.
func cutComposite(f field) (digits string, parts int, ok bool) {
	if strings.IndexByte(f.digest, '=') < 0 { // several times as fast, and every digest comes here
		return "", 0, false
	}
	at := strings.LastIndex(f.digest, "=-")
	if at < 0 || !hasComposites(f.tag) {
		return "", 0, false
	}
	digits, count := f.digest[:at+1], f.digest[at+2:]
	if parts, _ = strconv.Atoi(count); count == "" {
		return digits, AnyParts, true
	}
	return digits, parts, parts >= 1 && parts <= digest.MaxParts
}

// unwrap returns a field as one of a plain algorithm, and what more it claims, if anything.
func (r *resolver) unwrap(f field) (field, *Claim) {
	if algorithm, ok := cutTreeTag(f.tag); ok {
		return field{tag: algorithm, digest: f.digest}, &Claim{Tree: true}
	}
	if f.tag == blobTag {
		return field{tag: "sha1", digest: f.digest}, &Claim{Blob: true}
	}
	if digits, parts, ok := cutComposite(f); ok {
		return field{tag: f.tag, digest: digits}, &Claim{ETag: true, Parts: parts, PartSize: r.partSize}
	}
	digits, parts, ok := cutETag(f.digest)
	switch {
	case ok && (f.tag == "" || strings.EqualFold(f.tag, "md5")):
		return field{tag: "md5", digest: digits}, &Claim{ETag: true, Parts: parts, PartSize: r.partSize}
	case f.etag:
		return f, &Claim{ETag: true}
	}
	return f, nil
}

// notePartSize takes the comment with which s3-etag gives a part size that is not usual.
func (r *resolver) notePartSize(comment string) {
	if number, ok := strings.CutPrefix(comment, PartSizeComment); ok {
		size, _ := parseLength(trimEnd(number))
		r.partSize = max(size.bytes(), 0)
	}
}

// onlyForCheck is why a caller that cannot verify a composite digest does not get it.
func onlyForCheck(c *Claim) string {
	what := "a piece of a file"
	if c.Tree {
		what = "a whole tree"
	} else if c.Blob {
		what = "a file as Git stores it"
	} else if c.ETag {
		what = "an S3 upload's parts"
	}
	return "this digest is of " + what + ", so only 'kdigest check' can verify it, on files that are unpacked"
}
