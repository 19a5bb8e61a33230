package meta

import "testing"

func TestParseACL(t *testing.T) {
	const extended = "user::rw-,user:9:r--,user:10:rwx,group::r--,mask::rwx,other::---"
	for text, want := range map[string]string{
		extended: extended,
		"# file: a\nuser::rw-\nuser:10:rwx\t#effective:rw-\nuser:9:r--\ngroup::r--\nmask::rwx\nother::---\n": extended,
		"user::rw-,group::r--,other::---,user:news:r--:9,user:uucp:rwx:10,mask::rwx":                         extended,
		"user::rw-,group::r--,other::r--": "",
	} {
		if got, err := ParseACL(text, false); got != want || err != nil {
			t.Errorf("%q gives %q and %v", text, got, err)
		}
	}
	if got, _ := ParseACL("other::r--,user::rw-,group::r--", true); got != "user::rw-,group::r--,other::r--" {
		t.Errorf("a default ACL of three entries gives %q", got)
	}
	for _, text := range []string{"user:news:r--", "user::wr-", "user::rw", "mask:1:rwx", "owner@::rwx", "user"} {
		if got, err := ParseACL(text, false); err == nil {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestMalformedACLAttribute(t *testing.T) {
	for _, value := range []string{"\x02", "\x01\x00\x00\x00", "\x02\x00\x00\x00\x01", "\x02\x00\x00\x00\x40\x00\x00\x00\x00\x00\x00\x00", "\x02\x00\x00\x00\x01\x00\x08\x00\x00\x00\x00\x00"} {
		if new(Data).SetXattr(AccessXattr, value) == nil {
			t.Errorf("accepted %q", value)
		}
	}
}
