package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/console"
	"github.com/kdigest/kdigest/internal/extra"
	"github.com/kdigest/kdigest/internal/parts"
	"github.com/kdigest/kdigest/internal/verify"
)

// This file words what a check finds of ETags, trees, and parts of files.

const encryptedRemark = "an object that is encrypted with KMS or a customer's key has an ETag that cannot be checked"

const blobName = "git-blob"

// asked returns the part of each file that --offset and --length choose, or nil.
func (s *settings) asked() *extra.Job {
	if s.part == nil {
		return nil
	}
	return &extra.Job{Part: s.part}
}

// chosenPart returns the part for an option to narrow.
func (s *settings) chosenPart() *extra.Part {
	if s.part == nil {
		s.part = &extra.Part{Length: extra.ToEnd}
	}
	return s.part
}

// explain says what more is known of a file that has not passed.
func (c *checkReport) explain(v *verify.Verdict) {
	say := func(message string) { c.Say(console.Name(v.Name) + ": " + message) }
	switch claim, found := v.Listed.Extra, &v.Composite; {
	case claim != nil && claim.Pieces != nil:
		if found.Differ != nil {
			say("the pieces with bytes " + stretches(found.Differ) + " differ")
		}
		if found.Unreadable != nil {
			say("the pieces with bytes " + stretches(found.Unreadable) + " could not be read")
		}
		if v.File.Err == nil && v.File.Size != found.End {
			say(fmt.Sprintf("it has %d bytes, and the listed pieces end after %d", v.File.Size, found.End))
		}
	case found.DoubtfulModes && v.Status == audit.Modified:
		say(modesRemark)
	case claim == nil || !claim.ETag || claim.Parts == extra.AnyParts || v.Status != audit.Modified || !audit.SizesAgree(v.Listed, v.File):
	case claim.Parts > 1 && found.Tried == nil:
		c.list.etagFailed = isETag(v)
		say(fmt.Sprintf("no part size that was tried cuts its %d bytes into %d parts; if the size is right, give the upload's with --part-size", v.File.Size, claim.Parts))
	case claim.Parts > 1 && c.partSize == 0:
		c.list.etagFailed = isETag(v)
		say("the " + map[bool]string{true: "ETag", false: "checksum"}[isETag(v)] + " does not match with parts of " + partSizes(found.Tried) + "; --part-size tries another")
	default:
		c.list.etagFailed = isETag(v)
	}
	if c.expect != nil && v.Status == audit.Modified && (c.part == nil || c.part.Length == extra.ToEnd) && isBlockDevice(v.Path) {
		say("all of this device was read; to verify an image that was written to it, give the image's size with --length")
	}
	if c.expect != nil && errors.Is(v.File.Err, syscall.EISDIR) && v.Listed.Guessed && isTreeAlgorithm(v.Listed.Algorithms[0]) {
		say("if the digest is from 'kdigest tree' or Git, put " + treeName(v.Listed.Algorithms[0]) + ": before it")
	}
}

// isETag tells one from S3's other digests of parts.
func isETag(v *verify.Verdict) bool { return v.Listed.Algorithms[0].Name() == "md5" }

func isBlockDevice(path string) bool {
	info, err := os.Stat(path)
	if path == "-" {
		info, err = os.Stdin.Stat()
	}
	return err == nil && info.Mode().Type() == os.ModeDevice
}

func stretches(all []extra.Part) string {
	const named = 20
	var words []string
	for _, part := range all[:min(len(all), named)] {
		words = append(words, part.String())
	}
	if len(all) > named {
		return fmt.Sprintf("%s and %d more stretches", strings.Join(words, ", "), len(all)-named)
	}
	return strings.Join(words, ", ")
}

func partSizes(sizes []int64) string {
	words := make([]string, len(sizes))
	for i, size := range sizes {
		if words[i] = strconv.FormatInt(size, 10); size%(1<<20) == 0 {
			words[i] = strconv.FormatInt(size>>20, 10) + "M"
		}
	}
	return strings.Join(words, ", ")
}

// compositeJSON adds the members that stand for a plain entry's digests.
func compositeJSON(o console.Object, v *verify.Verdict) console.Object {
	claim, found, read := v.Listed.Extra, &v.Composite, v.File.Err == nil && v.File.Digests != nil
	switch {
	case claim.Tree:
		name := treeName(v.Listed.Algorithms[0])
		if o = o.Open("expected").Hex(name, v.Listed.Digests[0]).Close(); read {
			o = o.Open("digests").Hex(name, v.File.Digests[0]).Close()
		}
		return o
	case claim.SizeOnly:
		o = o.Bool("size_only", true)
	case claim.Blob:
		if o = o.Open("expected").Hex(blobName, v.Listed.Digests[0]).Close(); read {
			o = o.Open("digests").Hex(blobName, v.File.Digests[0]).Close()
		}
	case claim.ETag:
		name := etagName
		if !isETag(v) {
			name = v.Listed.Algorithms[0].Name()
		}
		o = o.Open("expected").Text(name, parts.ETag{Sum: v.Listed.Digests[0], Parts: claim.Parts}.String()).Close()
		if found.ETag.Sum != nil {
			o = o.Open("digests").Text(name, found.ETag.String()).Close()
		}
		if found.ETag.PartSize > 0 {
			o = o.Int("part_size", found.ETag.PartSize)
		}
	case found.Differ != nil:
		o = o.Open("differ")
		for _, part := range found.Differ {
			o = o.Int(strconv.FormatInt(part.Offset, 10), part.Length)
		}
		o = o.Close()
	}
	if read {
		o = o.Int("size", v.File.Size)
	}
	return o
}
