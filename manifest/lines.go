package manifest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"iter"

	"github.com/kdigest/kdigest/internal/format/listtext"
)

const bufferSize = listtext.BufferSize

// A lineReader splits a list into lines, whatever its encoding and terminator.
type lineReader struct {
	raw, in    *bufio.Reader // the bytes, and their text
	terminator byte
	number     int  // of the last line returned
	unfinished bool // the last line had no terminator
	err        error
	// spare is how many more bytes of lines over the limit may be passed over. Each
	// such line is returned as a NUL.
	spare int
}

// sniff finds the encoding and the terminator, and returns the text that it saw.
// It waits for no more than one line, as the list may be coming down a pipe.
func (l *lineReader) sniff(r io.Reader, encoding string) []byte {
	raw := listtext.Buffer(r)
	if l.raw, l.in = raw, raw; !l.beginsSnapshot() {
		text, err := listtext.Decode(raw, encoding)
		if l.in = listtext.Buffer(text); err != nil {
			l.err = err
		}
	}
	head := l.peek(l.in.Buffered())
	wantsMore := func() bool { return !bytes.ContainsAny(head, "\n\x00") || l.in != raw && raw.Buffered() > 0 }
	for wantsMore() && len(head) < bufferSize && len(l.peek(len(head)+1)) > len(head) {
		head = l.peek(l.in.Buffered())
	}
	head = l.peek(l.in.Buffered())
	switch {
	case bytes.IndexByte(head, 0) >= 0:
		l.terminator = 0
	case bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0:
		l.terminator = '\r'
	default:
		l.terminator = '\n'
	}
	return head
}

// close ends the reading that sniff began.
func (l *lineReader) close() {
	if l.in != l.raw {
		listtext.Release(l.in)
	}
	listtext.Release(l.raw)
	l.raw, l.in = nil, nil
}

// beginsSnapshot reports whether the names are bytes, whatever other lists' are.
func (l *lineReader) beginsSnapshot() bool {
	return len(l.peek(1)) > 0 && bytes.HasPrefix(l.peek(l.in.Buffered()), []byte(snapshotMagic))
}

// atHand returns the whole lines that can be had without waiting.
func (l *lineReader) atHand() iter.Seq[[]byte] {
	buffered, _ := l.in.Peek(l.in.Buffered())
	return bytes.SplitSeq(buffered[:max(bytes.LastIndexByte(buffered, l.terminator), 0)], []byte{l.terminator})
}

// peek keeps the error, which a bufio.Reader reports only once.
func (l *lineReader) peek(n int) []byte {
	b, err := l.in.Peek(n)
	if err != nil && err != io.EOF {
		l.err = err
	}
	return b
}

// next returns a line without its terminator, or false at the end or on an error.
func (l *lineReader) next() (string, bool) {
	line, ok := l.nextBytes()
	return string(line), ok
}

// nextBytes is next without a copy. The line lasts until another is read.
func (l *lineReader) nextBytes() ([]byte, bool) {
	if l.err != nil {
		return nil, false
	}
	line, err := l.in.ReadSlice(l.terminator)
	if err == bufio.ErrBufferFull {
		line = bytes.Clone(line)
		for more := line; err == bufio.ErrBufferFull && len(line) <= MaxLine; line = append(line, more...) {
			more, err = l.in.ReadSlice(l.terminator)
		}
	}
	if len(line) > MaxLine && l.spare > 0 {
		for l.spare -= len(line); err == bufio.ErrBufferFull && l.spare > 0; {
			var more []byte
			more, err = l.in.ReadSlice(l.terminator)
			l.spare -= len(more)
		}
		if err == nil {
			line = []byte{0, l.terminator}
		}
	}
	if l.unfinished = err != nil; err == nil {
		line = line[:len(line)-1]
	}
	if len(line) > MaxLine {
		err = fmt.Errorf("line %d is longer than the limit of 1 MiB", l.number+1)
	}
	if l.err = err; err != nil && (err != io.EOF || len(line) == 0) {
		return nil, false
	}
	l.number++
	return line, true
}
