// Package filetype tells archives, images and the like by their first bytes.
package filetype

import "bytes"

// HeadSize is how much of a file [Of] may look at.
const HeadSize = 33 << 10

// A Format is a type whose content kdigest can read.
type Format uint8

const (
	Other Format = iota
	Tar
	Zip
	Gzip
	Bzip2
	Zstd
	Xz
)

// A Type is what a file seems to be. The zero Type is unknown.
type Type struct {
	What   string // with its article
	Format Format
	// Unpack, with the file's name after it, is a command that may write a tar stream.
	Unpack string
}

const convert = "bsdtar -cf - @"

var magicNumbers = [...]struct {
	offset int
	magic  string
	Type
}{
	{257, "ustar", Type{"a tar archive", Tar, ""}},
	{0, "\x1f\x8b", Type{"a gzip-compressed file", Gzip, ""}},
	{0, "BZh", Type{"a bzip2-compressed file", Bzip2, ""}},
	{0, "\x28\xb5\x2f\xfd", Type{"a zstd-compressed file", Zstd, ""}},
	{0, "\x50\x2a\x4d\x18", Type{"a zstd-compressed file", Zstd, ""}}, // pzstd's begins with a skippable frame
	{0, "PK\x03\x04", Type{"a zip archive", Zip, ""}},
	{0, "PK\x05\x06", Type{"a zip archive", Zip, ""}},
	{0, "PK\x07\x08PK\x03\x04", Type{"a zip archive", Zip, ""}}, // split, if only into one part
	{0, "PK00PK\x03\x04", Type{"a zip archive", Zip, ""}},       // PKZIP's mark for just one
	{0, "\xfd7zXZ\x00", Type{"an xz-compressed file", Xz, ""}},
	{0, "\x5d\x00\x00", Type{What: "an lzma-compressed file", Unpack: "xz -dc "}},
	{0, "\x04\x22\x4d\x18", Type{What: "an lz4-compressed file", Unpack: "lz4 -dc "}},
	{0, "LZIP\x01", Type{What: "an lzip-compressed file", Unpack: "lzip -dc "}},
	{0, "\x89LZO\x00", Type{What: "an lzop-compressed file", Unpack: "lzop -dc "}},
	{0, "\x1f\x9d", Type{What: "a file packed by compress", Unpack: "gzip -dc "}},
	{0, "age-encryption.org/", Type{What: "a file encrypted by age", Unpack: "age -d -i KEY "}},
	{0, "Salted__", Type{What: "a file encrypted by openssl", Unpack: "openssl enc -d -CIPHER -in "}},
	{0, "7z\xbc\xaf\x27\x1c", Type{What: "a 7-Zip archive", Unpack: convert}},
	{0, "Rar!\x1a\x07", Type{What: "a RAR archive", Unpack: convert}},
	{0, "!<arch>\n", Type{What: "a Debian package or ar archive", Unpack: "dpkg-deb --fsys-tarfile "}},
	{0, "\xed\xab\xee\xdb", Type{What: "an RPM package", Unpack: convert}},
	{0, "070701", Type{What: "a cpio archive", Unpack: convert}},
	{0, "070707", Type{What: "a cpio archive", Unpack: convert}},
	{0, "PAR2\x00PKT", Type{What: "a PAR2 recovery file"}},
	{0, "\x7fELF", Type{What: "a program"}},
	{0, "%PDF-", Type{What: "a PDF document"}},
	{0, "QFI\xfb", Type{What: "a qcow disk image"}},
	{0, "KDMV", Type{What: "a VMDK disk image"}},
	{0, "vhdxfile", Type{What: "a VHDX disk image"}},
	{0, "conectix", Type{What: "a VHD disk image"}},
	{0, "hsqs", Type{What: "a squashfs disk image"}},
	{0, "XFSB", Type{What: "a disk image"}},
	{0, "LUKS\xba\xbe", Type{What: "an encrypted disk image"}},
	{32769, "CD001", Type{What: "an ISO disk image", Unpack: convert}},
	{510, "\x55\xaa", Type{What: "a disk image"}},
	{1080, "\x53\xef", Type{What: "a disk image"}},
}

// Of goes by magic numbers alone, which text may have by chance.
func Of(head []byte) Type {
	for _, m := range magicNumbers {
		if bytes.HasPrefix(head[min(m.offset, len(head)):], []byte(m.magic)) {
			return m.Type
		}
	}
	return Type{}
}
