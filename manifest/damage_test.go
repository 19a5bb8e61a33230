package manifest

import "testing"

// Each line is tried after the entries of several kinds of list, with none of its files in sight.
func TestHalfAnEntryIsDamage(t *testing.T) {
	lists := []string{"<md5 A>  <A>\n", "<crc32 A>  <A>\n", "MD5 (<A>) = <md5 A>\n", "<A> <md5 A>\n", "<A> <CRC32 A>\n", "<md5 A base64>  <A>\n"}
	for line, damaged := range map[string]bool{
		"Release of 20240101":                   false,
		"Made on 2024-01-31":                    false,
		"Built from <sha1 B> on Monday":         false,
		"https://example.org/commit/<sha1 B>":   false,
		"Signed with key 0x1234ABCD5678EF01":    false,
		"SHA256 (recommended):":                 false,
		"added  faded":                          false,
		"3 files, 12345678 bytes":               false,
		"1.  Download the file":                 false,
		"Made by  tool.sh":                      false,
		"Node.js checksums":                     false,
		"Note: made with: md5sum":               false,
		"md5sum: d: Is a directory":             false,
		"The sum of gone.iso is <md5 B> today":  true,
		"| gone | <md5 B> |":                    true,
		"900150983cd24fb0d6963f7d28e17f7  gone": true,
		"gone 900150983cd24fb0d6963f7d28e17f7":  true,
		"352441c  gone":                         true,
		"9001":                                  true,
		"MD5 (gone) = ":                         true,
		"gone: Host is down":                    true,
		"gone.iso: FAILED":                      true,
		"b3sum: gone: keine Berechtigung":       true,
	} {
		for _, list := range lists {
			r := readerOf("", fill(list+line+"\n"))
			for range r.All() {
			}
			if (r.Err() != nil) != damaged {
				t.Errorf("%q after %q: got %v", line, list, r.Err())
			}
		}
	}
}
