package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/composite"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"github.com/kdigest/kdigest/verify"
)

// This file words what a check finds of ETags, trees, and parts of files.

const encryptedRemark = "an object that is encrypted with KMS or a customer's key has an ETag that cannot be checked"

const blobName = "git-blob"

// chosenPart returns the part for an option to narrow.
func (s *settings) chosenPart() *queue.Range {
	if s.part == nil {
		s.part = &queue.Range{Length: queue.ToEnd}
	}
	return s.part
}

// explain says what more is known of a file that has not passed.
func (c *checkReport) explain(v *verify.Finding) {
	say := func(message string) { c.Say(show.Name(v.Name) + ": " + message) }
	switch claim, found := v.Listed.Claim, v.Parts; {
	case claim == nil:
	case claim.Pieces != nil:
		if found.Differ != nil {
			say("the pieces with bytes " + stretches(found.Differ) + " differ")
		}
		if found.Unreadable != nil {
			say("the pieces with bytes " + stretches(found.Unreadable) + " could not be read")
		}
		if v.Err == nil && v.Size != found.End {
			say(fmt.Sprintf("it has %d bytes, and the listed pieces end after %d", v.Size, found.End))
		}
	case found.DoubtfulModes && v.Status == verify.Failed:
		say(modesRemark)
	case !claim.ETag || claim.Parts == manifest.AnyParts || v.Status != verify.Failed || v.Size >= 0 && !v.Listed.Fits(v.Size):
	case claim.Parts > 1 && found.Tried == nil:
		c.list.etagFailed = isETag(v)
		say(fmt.Sprintf("no part size that was tried cuts its %d bytes into %d parts; if the size is right, give the upload's with --part-size", v.Size, claim.Parts))
	case claim.Parts > 1 && c.partSize == 0:
		c.list.etagFailed = isETag(v)
		say("the " + map[bool]string{true: "ETag", false: "checksum"}[isETag(v)] + " does not match with parts of " + partSizes(found.Tried) + "; --part-size tries another")
	default:
		c.list.etagFailed = isETag(v)
	}
	if c.expect != nil && v.Status == verify.Failed && (c.part == nil || c.part.Length == queue.ToEnd) && isBlockDevice(v.Path) {
		say("all of this device was read; to verify an image that was written to it, give the image's size with --length")
	}
	if c.expect != nil && errors.Is(v.Err, syscall.EISDIR) && v.Listed.Guessed && isTreeAlgorithm(v.Listed.Algorithms[0]) {
		say("if the digest is from 'kdigest tree' or Git, put " + treeName(v.Listed.Algorithms[0]) + ": before it")
	}
}

// isETag tells one from S3's other digests of parts.
func isETag(v *verify.Finding) bool { return v.Listed.Algorithms[0].Name() == "md5" }

func isBlockDevice(path string) bool {
	info, err := os.Stat(path)
	if path == "-" {
		info, err = os.Stdin.Stat()
	}
	return err == nil && info.Mode().Type() == os.ModeDevice
}

func stretches(all []manifest.Span) string {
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
func compositeJSON(o console.Object, v *verify.Finding) console.Object {
	claim, found, read := v.Listed.Claim, v.Parts, v.Err == nil && v.Digests != nil
	switch {
	case claim.Tree:
		name := treeName(v.Listed.Algorithms[0])
		if o = o.Open("expected").Hex(name, v.Listed.Digests[0]).Close(); read {
			o = o.Open("digests").Hex(name, v.Digests[0]).Close()
		}
		return o
	case claim.SizeOnly:
		o = o.Bool("size_only", true)
	case claim.Blob:
		if o = o.Open("expected").Hex(blobName, v.Listed.Digests[0]).Close(); read {
			o = o.Open("digests").Hex(blobName, v.Digests[0]).Close()
		}
	case claim.ETag:
		name := etagName
		if !isETag(v) {
			name = v.Listed.Algorithms[0].Name()
		}
		o = o.Open("expected").Text(name, composite.ETag{Sum: v.Listed.Digests[0], Parts: claim.Parts}.String()).Close()
		if read && v.Digests[0] != nil {
			o = o.Open("digests").Text(name, composite.ETag{Sum: v.Digests[0], Parts: found.Count}.String()).Close()
		}
		if found.Size > 0 {
			o = o.Int("part_size", found.Size)
		}
	case found.Differ != nil:
		o = o.Open("differ")
		for _, part := range found.Differ {
			o = o.Int(strconv.FormatInt(part.Offset, 10), part.Length)
		}
		o = o.Close()
	}
	if read {
		o = o.Int("size", v.Size)
	}
	return o
}
