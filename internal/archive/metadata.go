package archive

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/url"
	"strings"

	"github.com/kdigest/kdigest/meta"
)

// tarMeta takes an attribute or an ACL that is not in the header to be absent, as it
// would be after extraction.
func tarMeta(e *tarEntry, pax *paxHeader) *meta.Data {
	d := &meta.Data{Known: meta.Owner | meta.Group | meta.HardLink | meta.ACL | meta.Xattrs | meta.Trusted, Owner: uint32(e.owner), Group: uint32(e.group)}
	if e.kind != typeSymlink {
		d.Known, d.Mode = d.Known|meta.Mode, uint32(e.mode&0o7777)
	}
	switch e.kind {
	case typeFIFO:
		d.Node = meta.FIFO
	case typeChar:
		d.Node = meta.CharDevice
	case typeBlock:
		d.Node = meta.BlockDevice
	}
	if d.Node == meta.CharDevice || d.Node == meta.BlockDevice {
		d.Known, d.Major, d.Minor = d.Known|meta.Device, uint32(e.major), uint32(e.minor)
	}
	if len(pax.values) == 0 && !pax.overfull {
		return d
	}
	if label, has := pax.values[keySELinux]; has {
		d.SetXattr("security.selinux", label+"\x00") // only an ACL can fail
	}
	xattrs, err := xattrsOf(pax)
	d.Err = err
	for name, value := range xattrs {
		if d.SetXattr(name, value) != nil {
			d.Known &^= meta.ACL
		}
	}
	access, errAccess := aclOr(d.Access, pax.values[prefixACL+"access"], false)
	inherited, errDefault := aclOr(d.Default, pax.values[prefixACL+"default"], true)
	if d.Access, d.Default = access, inherited; errAccess != nil || errDefault != nil {
		d.Known, d.Access, d.Default = d.Known&^meta.ACL, "", ""
	}
	// In a file's mode the group's bits are the mask, but bsdtar writes the group's own.
	if _, mask, has := strings.Cut(access, "mask::"); has && d.Known&meta.Mode != 0 {
		for n, c := range mask[:3] {
			if d.Mode &^= 0o40 >> n; c != '-' {
				d.Mode |= 0o40 >> n
			}
		}
	}
	return d
}

// xattrsOf joins the two spellings. GNU tar restores one of them, and bsdtar both.
func xattrsOf(pax *paxHeader) (map[string]string, error) {
	if pax.overfull {
		return nil, errors.New("its attributes are over the limit of 8 MiB, or of 4 KiB in global headers")
	}
	xattrs := map[string]string{}
	for key, value := range pax.values {
		name, is := strings.CutPrefix(key, prefixXattr)
		if !is {
			if name, is = strings.CutPrefix(key, prefixEncodedXattr); !is {
				continue
			}
			decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
			if err != nil {
				return nil, errors.New("an attribute in its pax header is damaged")
			}
			value = string(decoded)
		}
		plain, _ := url.PathUnescape(name) // "" if the writer left a % as it was
		name = cmp.Or(plain, name)
		if other, has := xattrs[name]; has && other != value {
			return nil, errors.New("its pax header has two values for one attribute")
		}
		xattrs[name] = value
	}
	return xattrs, nil
}

// aclOr prefers an ACL that came as an attribute, which always has numbers.
func aclOr(known, text string, isDefault bool) (string, error) {
	if known != "" {
		return known, nil
	}
	return meta.ParseACL(text, isDefault)
}

// zipMeta prefers the owner in the local header, which is the one that unzip restores.
func zipMeta(e *zipEntry, local extraFields) *meta.Data {
	d := new(meta.Data)
	if mode := e.unixMode(); mode != 0 && !e.isSymlink() {
		d.Known, d.Mode = meta.Mode, mode&0o7777
	}
	for _, fields := range [...]extraFields{e.extra, local} {
		// A version, and two numbers that each follow their length.
		if field := fields.find(ownerField); len(field) == 11 && field[0] == 1 && field[1] == 4 && field[6] == 4 {
			d.Known, d.Owner, d.Group = d.Known|meta.Owner|meta.Group, little.Uint32(field[2:]), little.Uint32(field[7:])
		}
	}
	return d
}
