// Package meta is what a file has besides its content, as a snapshot of format 2 records it:
// modes, owners, ACLs and extended attributes. Start at [Data].
package meta

import (
	"math/bits"
	"slices"
	"strings"
)

// Fields is a set of the things that can be known, and can differ.
type Fields uint16

const (
	Mode Fields = 1 << iota
	Owner
	Group
	Device
	Flags
	HardLink
	ACL
	Xattrs  // but for those that are Trusted
	Trusted // the attributes named trusted.*, which only root is shown
)

var fieldNames = [...]string{"mode", "owner", "group", "device", "flags", "hardlink", "acl", "xattrs", "trusted-xattrs"}

// Names returns the words that users see.
func (f Fields) Names() (names []string) {
	for n, name := range fieldNames {
		if f&(1<<n) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Name returns the word for one field.
func (f Fields) Name() string { return fieldNames[bits.TrailingZeros16(uint16(f))] }

// FieldNamed returns the field of a word, or none.
func FieldNamed(name string) Fields {
	if n := slices.Index(fieldNames[:], name); n >= 0 {
		return 1 << n
	}
	return 0
}

func (f Fields) String() string { return strings.Join(f.Names(), ", ") }

// A Node is a type of special file.
type Node uint8

const (
	NoNode Node = iota // a file, directory or link
	FIFO
	Socket
	CharDevice
	BlockDevice
)

var nodeNames = [...]string{"", "fifo", "socket", "character-device", "block-device"}

func (n Node) String() string { return nodeNames[n] }

// Data is one entry's metadata. Nil is that of a side which knows none.
type Data struct {
	// Known has the fields that the side can tell. The others are zero, and are never
	// compared. A known one that is empty says that the entry has none.
	Known Fields
	Node  Node

	Mode         uint32 // the bits of 07777; not known of a link, whose own mean nothing
	Owner, Group uint32
	Major, Minor uint32 // of a device
	Flags        uint32 // of Immutable, AppendOnly and NoDump
	// HardLink is the first of the file's names in the order of a walk, if this is a later one.
	HardLink string
	// Access and Default are the POSIX ACLs, as [ParseACL] returns them.
	Access, Default string
	Xattrs          []Xattr // sorted by name; see [Data.SetXattr]

	Err error // why a field that should be known is not

	// Inode and Names tell which entries of a tree are hard links. They are not recorded.
	Inode Inode
	Names uint32 // or 0 for a directory
}

// An Inode tells one file from all others.
type Inode struct {
	Major, Minor uint32 // of its device
	Number       uint64
}

// The flags of chattr(1) that say what may be done to a file, by statx's numbers.
const (
	Immutable  = 0x10
	AppendOnly = 0x20
	NoDump     = 0x40
)

// An Xattr is an extended attribute.
type Xattr struct{ Name, Value string }

// Field returns Xattrs or Trusted.
func (x Xattr) Field() Fields {
	if strings.HasPrefix(x.Name, "trusted.") {
		return Trusted
	}
	return Xattrs
}

// SetXattr adds or replaces an attribute. The two that hold POSIX ACLs go to Access and
// Default, and only they can fail. It leaves Known to the caller.
func (d *Data) SetXattr(name, value string) (err error) {
	switch name {
	case AccessXattr:
		d.Access, err = decodeACL(value, false)
	case DefaultXattr:
		d.Default, err = decodeACL(value, true)
	default:
		at, has := slices.BinarySearchFunc(d.Xattrs, name, func(x Xattr, name string) int { return strings.Compare(x.Name, name) })
		if !has {
			d.Xattrs = slices.Insert(d.Xattrs, at, Xattr{})
		}
		d.Xattrs[at] = Xattr{name, value}
	}
	return err
}

// xattrs returns those of some fields.
func (d *Data) xattrs(of Fields) (some []Xattr) {
	for _, x := range d.Xattrs {
		if x.Field()&of != 0 {
			some = append(some, x)
		}
	}
	return some
}

// Differences returns the fields that both know, and that are not the same.
func Differences(a, b *Data) Fields {
	if a == nil || b == nil {
		return 0
	}
	return a.Known & b.Known & unequal(a, b)
}

func unequal(a, b *Data) Fields {
	return when(a.Mode != b.Mode, Mode) | when(a.Owner != b.Owner, Owner) | when(a.Group != b.Group, Group) |
		when(a.Major != b.Major || a.Minor != b.Minor, Device) | when(a.Flags != b.Flags, Flags) |
		when(a.HardLink != b.HardLink, HardLink) | when(a.Access != b.Access || a.Default != b.Default, ACL) |
		when(!slices.Equal(a.xattrs(Xattrs), b.xattrs(Xattrs)), Xattrs) | when(!slices.Equal(a.xattrs(Trusted), b.xattrs(Trusted)), Trusted)
}

func when(condition bool, f Fields) Fields {
	if condition {
		return f
	}
	return 0
}

// Equal reports whether two would be recorded alike.
func Equal(a, b *Data) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Known == b.Known && a.Node == b.Node && unequal(a, b) == 0
}

// Uncompared returns the fields in which old has something, and which new cannot tell.
func Uncompared(old, new *Data) Fields {
	if old == nil {
		return 0
	}
	lacking := old.Known
	if new != nil {
		lacking &^= new.Known
	}
	return lacking & (Mode | Owner | Group | Device | unequal(old, &Data{}))
}

// Inherit takes from an earlier record of the entry the fields that d cannot tell.
func (d *Data) Inherit(old *Data) {
	if d == nil || old == nil || d.Node != old.Node {
		return
	}
	take := old.Known &^ d.Known
	if take&Mode != 0 {
		d.Mode = old.Mode
	}
	if take&Owner != 0 {
		d.Owner = old.Owner
	}
	if take&Group != 0 {
		d.Group = old.Group
	}
	if take&Flags != 0 {
		d.Flags = old.Flags
	}
	if take&HardLink != 0 {
		d.HardLink = old.HardLink
	}
	if take&ACL != 0 {
		d.Access, d.Default = old.Access, old.Default
	}
	for _, x := range old.xattrs(take) {
		d.SetXattr(x.Name, x.Value)
	}
	d.Known |= take
}

// Failure returns Err, also of nil.
func (d *Data) Failure() error {
	if d == nil {
		return nil
	}
	return d.Err
}

// Special returns Node, also of nil.
func (d *Data) Special() Node {
	if d == nil {
		return NoNode
	}
	return d.Node
}
