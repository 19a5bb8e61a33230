package manifest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

const bufferSize = 64 << 10

// A lineReader splits a list into lines, whatever its encoding and terminator.
type lineReader struct {
	in         *bufio.Reader
	terminator byte
	number     int  // of the last line returned
	unfinished bool // the last line had no terminator
	held       *string
	err        error
}

// sniff finds the encoding and the terminator, and returns the text that it saw.
// It waits for no more than one line, as the list may be coming down a pipe.
func (l *lineReader) sniff(r io.Reader) []byte {
	l.in = bufio.NewReaderSize(r, bufferSize)
	if order := utf16Order(l.peek(4)); order != nil {
		l.in = bufio.NewReaderSize(&utf16Reader{in: l.in, order: order}, bufferSize)
	}
	head := l.peek(l.in.Buffered())
	for !bytes.ContainsAny(head, "\n\x00") && len(head) < bufferSize && len(l.peek(len(head)+1)) > len(head) {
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
	if held := l.held; held != nil {
		l.held = nil
		l.number++
		return *held, true
	}
	if l.err != nil {
		return "", false
	}
	line, err := l.in.ReadSlice(l.terminator)
	if err == bufio.ErrBufferFull {
		line = bytes.Clone(line)
		for more := line; err == bufio.ErrBufferFull && len(line) <= MaxLine; line = append(line, more...) {
			more, err = l.in.ReadSlice(l.terminator)
		}
	}
	if l.unfinished = err != nil; err == nil {
		line = line[:len(line)-1]
	}
	if len(line) > MaxLine {
		err = fmt.Errorf("line %d is longer than the limit of 1 MiB", l.number+1)
	}
	if l.err = err; err != nil && (err != io.EOF || len(line) == 0) {
		return "", false
	}
	l.number++
	return string(line), true
}

// unread makes next return its last line again.
func (l *lineReader) unread(line string) {
	l.held = &line
	l.number--
}

func utf16Order(head []byte) binary.ByteOrder {
	switch {
	case len(head) < 2:
	case head[0] == 0xff && head[1] == 0xfe, len(head) == 4 && head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0:
		return binary.LittleEndian
	case head[0] == 0xfe && head[1] == 0xff, len(head) == 4 && head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0:
		return binary.BigEndian
	}
	return nil
}

// A utf16Reader turns UTF-16 into UTF-8.
type utf16Reader struct {
	in    *bufio.Reader
	order binary.ByteOrder
	out   []byte
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	for len(u.out) < len(p) && (len(u.out) == 0 || u.in.Buffered() >= 4) {
		r, err := u.unit()
		if err == nil && utf16.IsSurrogate(r) {
			low, _ := u.unit()
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				err = errors.New("invalid UTF-16")
			}
		}
		if err != nil {
			return 0, err
		}
		u.out = utf8.AppendRune(u.out, r)
	}
	n := copy(p, u.out)
	u.out = u.out[:copy(u.out, u.out[n:])]
	return n, nil
}

func (u *utf16Reader) unit() (rune, error) {
	b, err := u.in.Peek(2)
	if len(b) == 1 && err == io.EOF {
		err = errors.New("UTF-16 text ends in the middle of a character")
	}
	if err != nil {
		return 0, err
	}
	u.in.Discard(2)
	return rune(u.order.Uint16(b)), nil
}
