package manifest

import (
	"errors"
	"io"
	"iter"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/format/listname"
	"github.com/kdigest/kdigest/internal/format/listtext"
	"github.com/kdigest/kdigest/meta"
)

// Options say what is known of a list besides its content.
type Options struct {
	// Name is the list's path, if it has one. It can tell the algorithm, and the
	// file that a bare digest is for.
	Name string
	// Algorithm, if set, is for the lines that have no tag.
	Algorithm *digest.Algorithm
	// Key, if not nil, makes this a list of keyed digests. Lines without a tag are
	// HMACs, and one tagged with an unkeyed algorithm is damaged: anyone could have
	// written it.
	Key []byte
	// Prepare, if set, is called once for each algorithm that the list uses, and
	// may replace it, for instance to choose a back end. Its error ends the list.
	Prepare func(*digest.Algorithm) (*digest.Algorithm, error)
	// Encoding names the character set of a list without a byte order mark, such as
	// "windows-1252". If it is empty, names are bytes. See [CheckEncoding].
	Encoding string
	// Format, if set, is the one of [Formats] that the list is read as.
	Format string
	// SizeOf, if set, returns the size of the file that a name means, or false if
	// there is none. It is asked only about the few lines that can be read in two
	// ways: ";ne.iso 352441C2" is a comment, unless one.iso is there and not listed.
	SizeOf func(name string) (int64, bool)
	// Composites is set by a caller that can verify a [Claim.Composite]. For any other, such
	// a line is damaged, since it would go unchecked.
	Composites bool
	// LiteralPercent is set for a manifest of a bag from before BagIt 1.0, whose names have no escapes.
	LiteralPercent bool
}

// CheckEncoding returns an error unless name will do for [Options.Encoding].
func CheckEncoding(name string) error { return listtext.CheckEncoding(name) }

// A Reader reads one list, once.
type Reader struct {
	source   io.Reader
	lines    lineReader
	resolver resolver

	entries   int
	holding   bool // an entry has been held back
	piecewise bool
	damage    *Problem // the first
	err       error
	warnings  []string
	signed    bool
	snapshot  *digest.Algorithm
	root      *meta.Data
}

// NewReader returns a Reader of any of the formats in docs/formats.md.
func NewReader(r io.Reader, options Options) *Reader {
	return &Reader{source: r, resolver: resolver{Options: options, hints: listname.Read(options.Name)}}
}

// Entries yields the list's files. Call [Reader.Err] afterwards: without that, a
// damaged list passes for a shorter one.
func (r *Reader) Entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for e, problem := range r.All() {
			if problem == nil && e.Kind == File && !yield(e) {
				return
			}
		}
	}
}

// All yields each entry of any kind, and in its place a Problem for each line that
// is neither an entry nor a comment. Call [Reader.Err] afterwards.
func (r *Reader) All() iter.Seq2[Entry, *Problem] {
	return func(yield func(Entry, *Problem) bool) {
		head := r.lines.sniff(r.source, r.resolver.Encoding)
		defer r.lines.close()
		read, what := r.documentReader(head), otherThanList(head)
		switch {
		case read != nil:
			newParser(r, nil, yield).run(read)
		case what != "":
			r.err = errors.New(what)
		case isSnapshot(head):
			r.err = r.readSnapshot(head, yield)
		default:
			newParser(r, head, yield).run((*parser).readLines)
		}
	}
}

// Err returns why what was read cannot be relied on as the whole list: a read
// error, a damaged line (the first, as a [*Problem]), or [ErrEmpty].
func (r *Reader) Err() error {
	switch {
	case r.lines.err != nil && r.lines.err != io.EOF:
		return r.lines.err
	case r.err != nil:
		return r.err
	case r.damage != nil:
		return r.damage
	case r.entries == 0:
		return ErrEmpty
	}
	return nil
}

// Begun reports whether an entry has been read, though it may be held back for later lines.
func (r *Reader) Begun() bool { return r.entries > 0 || r.holding || r.piecewise }

// Piecewise reports whether the list has named pieces of files, as hashdeep -p does.
func (r *Reader) Piecewise() bool { return r.piecewise }

// Signed reports whether the list came with a signature, which is not checked.
func (r *Reader) Signed() bool { return r.signed }

// Warnings returns what the user should hear once about the list read so far, such
// as that digests were passed over. None means that a file goes unchecked.
func (r *Reader) Warnings() []string { return r.warnings }

// Snapshot returns a snapshot's algorithm once reading has begun, and nil for any
// other list.
func (r *Reader) Snapshot() *digest.Algorithm { return r.snapshot }

// Root returns the metadata of the tree's root once a snapshot of format 2 has given an
// entry or ended, and nil for any other list.
func (r *Reader) Root() *meta.Data { return r.root }
