package manifest

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kdigest/kdigest/digest"
)

// tree has the files that the lists below are about. In a list, <A> is a name,
// <size A> a size, and <md5 A> or <MD5 A> a digest, perhaps with a form after it.
var tree = map[string]string{"A": "one.tar.gz", "B": "two words.iso", "C": "README", "D": "sub/four.bin", "E": "#5.txt"}

func contentOf(name string) []byte { return []byte(strings.Repeat(name, len(name)*len(name))) }

func sizeInTree(name string) (int64, bool) {
	for _, known := range tree {
		if name == known {
			return int64(len(contentOf(name))), true
		}
	}
	return 0, false
}

var sums = map[[2]string][]byte{}

func sumOf(a *digest.Algorithm, name string) []byte {
	key := [2]string{a.Name(), name}
	if sums[key] == nil {
		h, _ := a.New()
		h.Write(contentOf(name))
		sums[key] = h.Sum(nil)
	}
	return sums[key]
}

var placeholder = regexp.MustCompile(`<(?:([\w-]+) )?([A-E])(?: (\w+))?>`)

func fill(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		parts := placeholder.FindStringSubmatch(match)
		what, name, form := parts[1], tree[parts[2]], parts[3]
		width, _ := strconv.Atoi(form)
		switch size := len(contentOf(name)); what {
		case "":
			return name
		case "size":
			return fmt.Sprintf("%*d", width, size)
		case "blocks":
			return fmt.Sprintf("%*d", width, (size+1023)/1024)
		}
		sum := sumOf(digest.Builtin(what), name)
		digits := hex.EncodeToString(sum)
		if what == strings.ToUpper(what) {
			digits = strings.ToUpper(digits)
		}
		switch {
		case form == "base64":
			return base64.StdEncoding.EncodeToString(sum)
		case form == "paddedurl":
			return base64.URLEncoding.EncodeToString(sum)
		case form == "url":
			return base64.RawURLEncoding.EncodeToString(sum)
		case what == "cksum":
			return fmt.Sprint(binary.BigEndian.Uint32(sum))
		case what == "bsd-sum":
			return fmt.Sprintf("%05d", binary.BigEndian.Uint16(sum))
		case form == "wrapped":
			groups := inGroups(digits, 8)
			return groups[:44] + "\n     " + groups[45:]
		case width > 0:
			return inGroups(digits, width)
		}
		return digits
	})
}

func inGroups(digits string, width int) string {
	var groups []string
	for group := range slices.Chunk([]byte(digits), width) {
		groups = append(groups, string(group))
	}
	return strings.Join(groups, " ")
}

// each repeats a line for some of the files, with X for each one's letter.
func each(letters, line string) (text string) {
	for _, letter := range letters {
		text += strings.NewReplacer("<X>", "<"+string(letter)+">", " X>", " "+string(letter)+">", " X ", " "+string(letter)+" ").Replace(line)
	}
	return text
}

const uploaded = "2026-01-31T04:10:00.000Z"

var tiger = strings.Repeat("5a", 24)

// A family is a list that verifies. Its entries each have the algorithms, which are
// followed by ? if guessed, and by + if there is a size.
var families = []struct{ name, listName, files, algorithms, text string }{
	{"GNU", "", "ABC", "md5?", each("ABC", "<md5 X>  <X>\n")},
	{"GNU, titled", "SHA1SUMS", "ABC", "sha1", "Files of release 2.0\n\n# made by a script\n" + each("ABC", "<sha1 X> *<X>\r\n") + "Thank you\r\n"},
	{"GNU, one blank", "", "ABC", "md5?", each("ABC", "<md5 X> <X>\n")},
	{"GNU, NUL", "", "ABC", "md5?", each("ABC", "<md5 X>  <X>\x00")},
	{"GNU, CR", "", "ABC", "md5?", each("ABC", "<md5 X>  <X>\r")},
	{"CRC", "", "CAB", "crc32?", "Checksum  File\n" + each("CAB", "<crc32 X>  <X>\n")},
	{"CRC, one blank", "a.crc32", "CAB", "crc32", each("CAB", "<crc32 X> <X>\n")},
	{"xxh32", "a.xxh32", "AC", "xxh32", each("AC", "<xxh32 X>  <X>\n")},
	{"xxh64", "", "CAB", "xxh64?", each("CAB", "<xxh64 X>  <X>\n")},
	{"xxh3", "", "AC", "xxh3", each("AC", "XXH3_<xxh3 X>  <X>\n")},
	{"sha3", "a.sha3", "AC", "sha3-224", each("AC", "<sha3-224 X>  <X>\n")},
	{"prefixed", "", "AC", "md5", each("AC", "md5:<md5 X>  <X>\n")},
	{"base64", "", "CAB", "md5?", "Digests\n" + each("CAB", "<md5 X base64>  <X>\n")},
	{"rclone base64", "", "CABD", "sha1?", each("CABD", "<sha1 X paddedurl>  <X>\n")},
	{"base64 CRC", "a.crc32c", "CAB", "crc32c", each("CAB", "<crc32c X base64>  <X>\n")},
	{"BSD", "", "ABC", "md5", "# list\n" + each("ABC", "MD5 (<X>) = <md5 X>\n")},
	{"BSD CRC", "", "CAB", "crc32", each("CAB", "CRC32 (<X>) = <crc32 X>\n")},
	{"BSD base64", "", "CA", "sha1", each("CA", "SHA1 (<X>) = <sha1 X base64>\n")},
	{"OpenSSL", "", "AC", "sha224", each("AC", "SHA2-224(<X>)= <sha224 X>\n")},
	{"rhash tags", "", "AC", "md4", each("AC", "TIGER (<X>) = "+tiger+"\nMD4   (<X>) = <md4 X>\n")},
	{"rhash columns", "", "AB", "crc32,md5,sha1?", each("AB", "<X>  <crc32 X>  <md5 X>  <sha1 X>  <md4 X>\n")},
	{"name first", "", "ECAB", "md5?", each("ECAB", "<X>: <md5 X>\n")},
	{"name and tab", "", "CABE", "md5?", each("CABE", "<X>\t<md5 X>\n")},
	{"SFV", "a.sfv", "ABCE", "crc32", "; by a tool\r\n" + each("ABCE", "<X> <CRC32 X>\r\n")},
	{"SFV, unnamed", "", "CABE", "crc32?", each("CABE", "<X> <CRC32 X>\n")},
	{"TeraCopy", "", "AB", "md5", "; copied\r\n\r\n" + each("AB", "<MD5 X> ?MD5*<X>\r\n")},
	{"bag", "manifest-md5.txt", "AB", "md5", each("AB", "<md5 X> \t <X>\n")},
	{"gpg", "", "CAB", "md5?", each("CAB", "<X>: <MD5 X 2>\n")},
	{"gpg, wrapped", "", "CA", "sha256?", each("CA", "<X>: <SHA256 X wrapped>\n")},
	{"gpg, tagged", "", "CA", "rmd160", each("CA", "<X>: RMD160 = <RMD160 X 4>\n")},
	{"certutil", "", "AC", "md5", each("AC", "MD5 hash of <X>:\r\n<md5 X>\r\nCertUtil: -hashfile command completed successfully.\r\n")},
	{"PowerShell table", "", "CB", "md5", "\r\nAlgorithm  Hash   Path\r\n---------  ----   ----\r\n" + each("CB", "MD5        <MD5 X>   <X>   \r\n")},
	{"PowerShell list", "", "AC", "md5", each("AC", "Algorithm : MD5\nHash      : <MD5 X>\nPath      : <X>\n\n")},
	{"PowerShell CSV", "", "AC", "md5", "#TYPE FileHash\n\"Algorithm\",\"Hash\",\"Path\"\n" + each("AC", "\"MD5\",\"<MD5 X>\",\"<X>\"\n")},
	{"hashdeep", "", "ABC", "md5+", "%%%% HASHDEEP-1.0\n%%%% size,md5,tiger,filename\n## $ hashdeep\n##\n" + each("ABC", "<size X>,<md5 X>,"+tiger+",<X>\n")},
	{"signed", "", "AC", "md5?", beginMessage + "\nHash: SHA256\n\n" + each("AC", "<md5 X>  <X>\n") + signature},
	{"signify", "", "AC", "md5", "untrusted comment: a key\nRWQAAAAA\n" + each("AC", "MD5 (<X>) = <md5 X>\n")},
	{"CSV", "", "CABE", "md5", "File Name,MD5\r\n" + each("CABE", "<X>,<md5 X>\r\n")},
	{"CSV of CRCs", "", "CAB", "crc32?", "checksum;file\n" + each("CAB", "<crc32 X>;<X>\n")},
	{"CSV, titled", "", "CAB", "md5+", "Delivery 7,,\n,,\npath, Size (bytes), md5sum,\n" + each("CAB", "<X>, <size X>, <md5 X>,\n") + "Total,9,\n"},
	{"CSV, bare", "", "CAB", "md5?", each("CAB", "<X>,<md5 X>\n")},
	{"CSV, bare and quoted", "", "CAB", "md5?+", each("CAB", "\"<md5 X>\";\"<size X>\";\"<X>\"\n")},
	{"TSV", "", "CAB", "md5+", "id\tfilename\tmd5\tsize\tstate\n" + each("CAB", "x-1\t<X>\t<md5 X>\t<size X>\tlive\n")},
	{"TSV, bare", "", "CAB", "md5?+", each("CAB", "<X>\t<size X>\t<md5 X>\n")},
	{"TSV of pairs", "", "ACB", "md5+", "run\tfastq_bytes\tfastq_md5\tfastq_ftp\tsra_md5\tsra_ftp\n" +
		"R1\t<size A>;<size C>\t<md5 A>;<md5 C>\tftp.example.org/<A>;ftp.example.org/<C>\t\t\nR2\t<size B>\t<md5 B>\thttps://example.org/two%20words.iso?x=1\t\t\n"},
	{"Release", "Release", "AD", "md5,sha256+", "Origin: Us\nMD5Sum:\n" + each("AD", " <md5 X> <size X 8> <X>\n") + "SHA256:\n" + each("AD", " <sha256 X> <size X 8> <X>\n")},
	{"Release, one field", "", "AC", "sha1+", "SHA1:\n" + each("AC", " <sha1 X> <size X 8> <X>\n") + "Acquire-By-Hash: yes\n"},
	{"changes", "", "AC", "md5+", "Format: 1.8\nDate: Monday\nSource: a\nChanges:\n   * Take " + strings.Repeat("ab", 20) + "\nFiles:\n" + each("AC", " <md5 X> <size X> utils optional <X>\n")},
	{"FreeBSD", "", "AC", "md5+", "TIMESTAMP = 1700000000\n" + each("AC", "MD5 (<X>) = <md5 X>\nSIZE (<X>) = <size X>\n")},
	{"NetBSD", "distinfo", "AC", "blake2s,rmd160+", "$NetBSD: distinfo,v 1.2 $\n\n" + each("AC", "BLAKE2s (<X>) = <blake2s X>\nRMD160 (<X>) = <rmd160 X>\nSize (<X>) = <size X> bytes\n")},
	{"OpenBSD", "", "AC", "sha256+", each("AC", "SHA256 (<X>) = <sha256 X base64>\n") + each("AC", "SIZE (<X>) = <size X>\n")},
	{"Gentoo Manifest", "", "AB", "md5+", "DIST <A> <size A> MD5 <md5 A> TIGER " + tiger + "\nIGNORE local\nDATA two\\x20words.iso <size B> MD5 <md5 B>\n"},
	{"Gentoo DIGESTS", "", "AC", "blake2s", each("AC", "# BLAKE2S HASH\n<blake2s X>  <X>\n# TIGER HASH\n"+tiger+"  <X>\n")},
	{"RECORD", "", "CAB", "sha256+", "a.pyc,,\r\n" + each("CAB", "<X>,sha256=<sha256 X url>,<size X>\r\n") + "a.dist-info/RECORD,,\r\n"},
	{"mtree", "", "AD", "cksum,md5+", "#mtree\n/set type=file\n. type=dir\n./l type=link link=a\n" + each("AD", "./<X> size=<size X> cksum=<cksum X> md5digest=<md5 X> uid=0\n")},
	{"mtree, nested", "", "BDC", "md5+", "# .\n/set type=file\n. type=dir\n    two\\swords.iso \\\n        size=<size B> md5=<md5 B>\n\n# ./sub\nsub type=dir\n" +
		"    four\\056bin size=<size D> \\\n        md5=<md5 D>\n..\n    <C> size=<size C> md5=<md5 C>\n"},
	{"md5deep -z", "", "CAB", "md5?+", each("CAB", "<size X 10>  <md5 X>  <X>\n")},
	{"size first", "", "CAB", "md5?+", each("CAB", "<size X> <md5 X> <X>\n")},
	{"size second", "", "CAB", "md5?+", each("CAB", "<md5 X> <size X> <X>\n")},
	{"size after the name", "", "CAB", "md5?+", each("CAB", "<X> <size X> <md5 X>\n")},
	{"size last", "", "ACB", "md5?+", each("ACB", "<X> <md5 X> <size X>\n")},
	{"cksum", "", "CAB", "cksum+", "Sums\n" + each("CAB", "<cksum X> <size X> <X>\n")},
	{"BSD sum", "", "CAB", "bsd-sum", "Sums\n" + each("CAB", "<bsd-sum X> <blocks X 5> <X>\n")},
	{"7-Zip", "", "CDB", "crc32+", "CRC32             Size  Name\n-------- -------------  ----\n<CRC32 C> <size C 13>  <C>\n                        sub/\n" +
		each("DB", "<CRC32 X> <size X 13>  <X>\n") + "-------- -------------  ----\n0A0B0C0D-00000001     99  \n\nCRC32  for data:   0A0B0C0D-00000001\n"},
	{"7-Zip rows", "", "CAB", "md5?+", each("CAB", "<md5 X> <size X 13>  <X>\n")},
	{"sidecar", "one.tar.gz.checksums", "A", "md5+", "Size: <size A> bytes\nMD5 checksum: <md5 A>\n"},
	{"ETags", "", "CAB", "md5", "# part size 77\n<md5 C>-2  <C>\n\"<md5 A>\"  <A>\n\"<md5 B>-12\"  <B>\n"},
	{"ETags, name first", "", "CEAB", "md5", each("CE", "<X> <md5 X>-2\n") + each("AB", "<X> \"<md5 X>-31\"\n")},
	{"CSV of ETags", "", "CAB", "md5+", "Key,Size,ETag\n<C>,<size C>,<md5 C>\n<A>,<size A>,\"\"\"<md5 A>-2\"\"\"\n<B>,<size B>,<md5 B>-40\n"},
	{"CSV of ETags, bare", "", "CAB", "md5", each("CAB", "\"<md5 X>-3\",\"<X>\"\n")},
	{"CSV with ETags to ignore", "", "CA", "sha1", "file,etag,sha1\n" + each("CA", "<X>,<md4 X>,<sha1 X>\n")},
	{"ETags, with a folder", "", "CA", "md5", "\"" + emptyMD5 + "\"\tsub/\n" + each("CA", "\"<md5 X>\"\t<X>\n")},
	{"ETags, with times", "", "CA", "md5", each("CA", "<X>\t"+uploaded+"\t<md5 X>-2\n")},
	{"aws s3api", "", "CBD", "md5+", "None\tNone\nCONTENTS\tFULL_OBJECT\t\"<md5 C>-2\"\t<C>\t" + uploaded + "\t<size C>\tSTANDARD\nCHECKSUMALGORITHM\tCRC32\n" +
		each("BD", "CONTENTS\t\t\"<md5 X>\"\t<X>\t2026-01-31T04:10:00+00:00\t<size X>\tGLACIER\nOWNER\t<sha256 A>\n")},
	{"s3cmd", "", "CBD", "md5+", "2026-01-31 04:10 <size C 12>  <md5 C>-2   s3://b/<C>\n2026-01-31 04:10            0  " + emptyMD5 + "     s3://b/sub/\n" +
		each("BD", "2026-01-31 04:10 <size X 12>  <md5 X>     STANDARD     s3://b/<X>\n")},
	{"S3 inventory", "", "CBE", "md5+", fmt.Sprintf(`"a.org","<C>","<size C>","%s","<md5 C>-2","STANDARD"
"a.org","two+words.iso","<size B>","%[1]s","<md5 B>","STANDARD"
"a.org","%%235.txt","<size E>","%[1]s","<md5 E>","GLACIER"
`, uploaded)},
	{"S3 inventory of versions", "", "CD", "md5+", fmt.Sprintf(`"b","gone","v3","true","true","","%s",""
"b","<C>","v2","true","false","<size C>","%[1]s","<md5 C>"
"b","<C>","v1","false","false","<size A>","%[1]s","<md5 A>"
"b","sub%%2Ffour.bin","","true","false","<size D>","%[1]s","<md5 D>-7"
`, uploaded)},
	{"S3 inventory under its schema", "", "CB", "md5", "Bucket, Key, ETag\n\"b\",\"<C>\",\"<md5 C>\"\n\"b\",\"two%20words.iso\",\"<md5 B>-2\"\n"},
	{"trees", "", "CAB", "sha1", each("CAB", "TREE-SHA1 (<X>) = <sha1 X>\n")},
	{"hashdeep -p", "", "ABC", "md5+", "%%%% HASHDEEP-1.0\n%%%% size,md5,filename\n##\n" + inPieces("%[1]d,%[2]x,%[3]s\n")},
	{"md5deep -p", "", "ABC", "md5+", inPieces("%[2]x  %[3]s\n")},
	{"names above", "", "AC", "md5", each("AC", "<X>\nMD5 checksum: <md5 X>\n\n")},
	{"name and dash", "", "ACB", "md5?", each("ACB", "<X> - <md5 X>\n")},
	{"Markdown", "", "ACB", "md5", "| File | MD5 |\n|---|---|\n" + each("ACB", "| `<X>` | `<md5 X>` |\n")},
	{"CSV of mates", "", "ACBD", "md5", "id,file,md5,file2,md5sum2\n1,<A>,<md5 A>,<C>,<md5 C>\n2,<B>,<md5 B>,<D>,<md5 D>\n"},
	{"JSON of rclone", "", "ADC", "md5,sha1+", "[\n{\"Path\":\"sub\",\"Size\":-1,\"IsDir\":true}" +
		each("ADC", ",\n"+`{"Path":"<X>","Size":<size X>,"ModTime":"`+uploaded+`","IsDir":false,"Hashes":{"md5":"<md5 X>","SHA-1":"<sha1 X>"}}`) + "\n]\n"},
	{"JSON of S3", "", "CA", "md5+", `{"Contents": [{"Key": "sub/", "ETag": "\"` + emptyMD5 + `\"", "Size": 0}` +
		each("CA", `, {"Key": "<X>", "ETag": "\"<md5 X>-2\"", "ChecksumAlgorithm": ["CRC32"], "Size": <size X>, "Owner": {"ID": "<sha256 A>"}}`) + `], "Prefix": ""}`},
	{"JSON of Zenodo", "", "AC", "md5", `{"metadata": {"creators": [{"name": "A"}]}, "files": [{"key": "<A>", "checksum": "md5:<md5 A>"}, {"checksum": "md5:<md5 C>", "key": "<C>"}]}`},
	{"JSON of figshare", "", "AC", "md5+", `{"url": "https://example.org/1", "size": 9, "files": [{"name": "<A>", "size": <size A>, "supplied_md5": "", "computed_md5": "<md5 A>"},` +
		`{"download_url": "https://example.org/2", "name": "<C>", "size": <size C>, "supplied_md5": "<md5 C>", "computed_md5": "<md5 C>"}]}`},
	{"JSON of Hugging Face", "", "DA", "sha256+", `[{"type": "directory", "oid": "<sha1 B>", "size": 0, "path": "sub"}` +
		each("DA", `,{"type": "file", "oid": "<sha1 B>", "size": <size X>, "lfs": {"oid": "<sha256 X>", "size": <size X>}, "xetHash": "<sha256 B>", "path": "<X>"}`) + "]"},
	{"MHL", "", "AD", "md5+", "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<hashlist version=\"1.1\">\n" +
		each("AD", "<hash><file><X></file><size><size X></size><md5><md5 X></md5></hash>\n") + "</hashlist>\n"},
	{"labels", "", "AC", "sha1", each("AC", "File: <X>\nSHA-1: <sha1 X>\n\n")},
}

func readerOf(listName, text string) *Reader {
	return NewReader(strings.NewReader(text), optionsFor(listName))
}

func optionsFor(listName string) Options {
	return Options{Name: listName, SizeOf: sizeInTree, Composites: true}
}

// inPieces gives a line for each 800 bytes of three files, which are mixed as threads mix them.
func inPieces(format string) (text string) {
	for offset := 0; offset < 2400; offset += 800 {
		for _, letter := range []string{"A", "B", "C"} {
			if content := contentOf(tree[letter]); offset < len(content) {
				piece := content[offset:min(offset+800, len(content))]
				text += fmt.Sprintf(format, len(piece), md5.Sum(piece), fmt.Sprintf("%s offset %d-%d", tree[letter], offset, offset+len(piece)-1))
			}
		}
	}
	return text
}

// verifies takes the digest of an ETag or a tree for that of a file, as only their lines
// are tested here.
func verifies(e *Entry) bool {
	size, ok := sizeInTree(e.Name)
	if e.Claim != nil && e.Claim.Pieces != nil {
		return ok && e.Fits(size) && !slices.ContainsFunc(e.Claim.Pieces, func(p Piece) bool {
			return p.End() > size || md5.Sum(contentOf(e.Name)[p.Offset:p.End()]) != [md5.Size]byte(p.Digests[0])
		})
	}
	var digests [][]byte
	for _, a := range e.Algorithms {
		if ok {
			digests = append(digests, sumOf(a, e.Name))
		}
	}
	return e.Matches(size, digests)
}

func TestFamilies(t *testing.T) {
	for _, f := range families {
		text := fill(f.text)
		deliveries := map[string]string{"as written": text}
		if !strings.Contains(text, "\x00") && strings.Contains(text, "\n") {
			windows := "\ufeff" + strings.ReplaceAll(strings.ReplaceAll(text, "\r", ""), "\n", "\r\n")
			deliveries["from Windows"] = windows
			deliveries["in UTF-16"] = string(inUTF16(windows, binary.LittleEndian))
			deliveries["unfinished"] = strings.TrimRight(text, "\r\n")
			if isDocument := strings.HasPrefix(f.name, "JSON") || f.name == "MHL"; !strings.Contains(f.name, "sign") && !isDocument {
				deliveries["signed"] = beginMessage + "\nHash: SHA256\n\n" + strings.ReplaceAll(text, "\n-", "\n- -") + signature
			}
		}
		for how, text := range deliveries {
			var got, want []string
			r := readerOf(f.listName, text)
			for e := range r.Entries() {
				var names []string
				for _, a := range e.Algorithms {
					names = append(names, a.Name())
				}
				marks := map[bool]string{true: "?"}[e.Guessed] + map[bool]string{true: "+"}[e.Size >= 0]
				got = append(got, fmt.Sprint(e.Name, " ", strings.Join(names, ","), marks, " ", verifies(&e)))
			}
			for _, letter := range f.files {
				want = append(want, tree[string(letter)]+" "+f.algorithms+" true")
			}
			if !slices.Equal(got, want) || r.Err() != nil {
				t.Errorf("%s, %s: got %q and %v, want %q", f.name, how, got, r.Err(), want)
			}
			if foreign := strings.Contains(f.text, tiger) || f.name == "rhash columns"; foreign != (len(r.Warnings()) == 1) {
				t.Errorf("%s, %s: the warnings are %q", f.name, how, r.Warnings())
			}
		}
	}
}
