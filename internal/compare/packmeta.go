package compare

import (
	"encoding/binary"

	"github.com/kdigest/kdigest/meta"
)

// packMeta appends all but Err, in few bytes and for this process alone.
func packMeta(b []byte, d *meta.Data) []byte {
	for _, n := range [...]uint32{uint32(d.Known), uint32(d.Node), d.Mode, d.Owner, d.Group, d.Major, d.Minor, d.Flags} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	add := func(text string) { b = append(binary.AppendUvarint(b, uint64(len(text))), text...) }
	add(d.HardLink)
	add(d.Access)
	add(d.Default)
	b = binary.AppendUvarint(b, uint64(len(d.Xattrs)))
	for _, x := range d.Xattrs {
		add(x.Name)
		add(x.Value)
	}
	return b
}

// unpackMeta returns what was packed at the start of b.
func unpackMeta(b []byte) *meta.Data {
	number := func() uint32 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return uint32(n)
	}
	text := func() (s string) {
		n := number()
		s, b = string(b[:n]), b[n:]
		return s
	}
	d := &meta.Data{
		Known: meta.Fields(number()), Node: meta.Node(number()), Mode: number(), Owner: number(), Group: number(),
		Major: number(), Minor: number(), Flags: number(), HardLink: text(), Access: text(), Default: text(),
	}
	for range number() {
		d.Xattrs = append(d.Xattrs, meta.Xattr{Name: text(), Value: text()})
	}
	return d
}
