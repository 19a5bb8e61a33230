package e2e

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// cloudTool returns the path of rclone or aws, and prefers the one that scripts/setup installed.
func cloudTool(t *testing.T, name string) string {
	t.Helper()
	own, err := filepath.Abs("../build/_clouds/bin/" + name)
	check(t, err)
	if _, err := exec.LookPath(own); err == nil {
		return own
	}
	needTools(t, name)
	return name
}

// says runs kdigest, which must end with a status and print some text.
func (p place) says(status int, text string, args ...string) {
	p.Helper()
	if o := p.expect(status, append([]string{"kdigest"}, args...)...); !strings.Contains(o.stdout+o.stderr, text) {
		p.Errorf("%q: want %q, got %v", args, text, o)
	}
}

func TestRcloneListings(t *testing.T) {
	rclone, p := cloudTool(t, "rclone"), newPlace(t)
	list := func(args ...string) {
		p.write("listing", []byte(p.expect(0, slices.Concat([]string{rclone, "--config", os.DevNull, "lsjson", "remote"}, args)...).stdout))
	}
	for _, name := range []string{"rots", "edited", "-", " padded ", `sub/é "q" \`, "Icon\r", "picture ␊", "sub/deep/x"} {
		p.write("remote/"+name, []byte("content"))
	}
	p.write("remote/empty", nil)
	check(t, os.Mkdir(p.path("remote/nothing"), 0o755))

	list("--hash")
	p.says(0, "not recursive", "check", "-C", "remote", "listing")
	list("-R")
	p.says(2, "with --hash", "check", "-C", "remote", "listing")
	list("-R", "--hash-type", "dropbox")
	p.says(2, `cannot compute "dropbox"`, "check", "-C", "remote", "listing")
	for _, args := range [][]string{{"--hash-type", "crc32", "--no-modtime", "--files-only"}, {"--hash-type", "SHA-1", "--metadata"}, {"--hash"}} {
		list(append(args, "-R")...)
		p.says(0, "9 files OK", "check", "-C", "remote", "listing")
		p.says(0, "9 ok, no differences", "audit", "listing", "remote")
	}

	// Its times tell rot from an edit.
	p.write("remote/rots", []byte("Content"))
	p.write("remote/edited", []byte("Content"))
	check(t, os.Chtimes(p.path("remote/edited"), time.Time{}, time.Unix(1.1e9, 0)))
	p.says(1, "7 files OK, 2 FAILED", "check", "-C", "remote", "listing")
	p.says(1, "modified: edited\ncorrupt: rots\n", "audit", "listing", "remote")
	check(t, os.Rename(p.path("listing"), p.path("earlier")))
	list("-R", "--hash-type", "md5")
	p.says(1, "modified: edited\ncorrupt: rots\n", "audit", "earlier", "listing")
}

// A bucket is as much of S3 as uploads and listings need. An object's first folder is the
// algorithm of its checksum, or kms if it is encrypted.
type bucket struct {
	sync.Mutex
	objects map[string]*object
}

type object struct {
	parts     map[int][]byte
	multipart bool
}

var s3Hashes = map[string]func() hash.Hash{
	"CRC32":     func() hash.Hash { return crc32.NewIEEE() },
	"CRC32C":    func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
	"CRC64NVME": func() hash.Hash { return crc64.New(crc64.MakeTable(0x9a6c9329ac4bc9b5)) },
	"SHA1":      sha1.New,
	"SHA256":    sha256.New,
}

func sumBy(newHash func() hash.Hash, content []byte) []byte {
	h := newHash()
	h.Write(content)
	return h.Sum(nil)
}

// sum returns the digest of the content or of the parts' digests, and the size.
func (o *object) sum(newHash func() hash.Hash, ofParts bool) (sum []byte, size int) {
	h := newHash()
	for n := 1; n <= len(o.parts); n++ {
		if size += len(o.parts[n]); ofParts {
			h.Write(sumBy(newHash, o.parts[n]))
		} else {
			h.Write(o.parts[n])
		}
	}
	return h.Sum(nil), size
}

// facts are what S3 says of an object. A count of parts has its hyphen.
type facts struct {
	etag, algorithm, checksum, kind, count string
	size                                   int
	encrypted                              bool
}

func (b *bucket) facts(key string) facts {
	o, f := b.objects[key], facts{kind: "FULL_OBJECT"}
	f.algorithm, _, _ = strings.Cut(key, "/")
	if f.encrypted = f.algorithm == "kms"; s3Hashes[f.algorithm] == nil {
		f.algorithm = "CRC32"
	}
	sum, size := o.sum(md5.New, o.multipart || f.encrypted)
	if f.etag, f.size = fmt.Sprintf("%x", sum), size; o.multipart {
		f.etag += "-" + strconv.Itoa(len(o.parts))
	}
	if o.multipart && f.algorithm != "CRC64NVME" {
		f.kind, f.count = "COMPOSITE", "-"+strconv.Itoa(len(o.parts))
	}
	sum, _ = o.sum(s3Hashes[f.algorithm], f.count != "")
	f.checksum = base64.StdEncoding.EncodeToString(sum)
	return f
}

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	b.Lock()
	defer b.Unlock()
	key, query := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/pail"), "/"), r.URL.Query()
	switch {
	case query.Has("uploads"):
		b.objects[key] = &object{parts: map[int][]byte{}, multipart: true}
		io.WriteString(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
	case query.Has("partNumber"):
		number, _ := strconv.Atoi(query.Get("partNumber"))
		b.objects[key].parts[number] = body
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5.Sum(body)))
	case query.Has("uploadId"):
		io.WriteString(w, "<CompleteMultipartUploadResult/>")
	case r.Method == http.MethodPut:
		b.objects[key] = &object{parts: map[int][]byte{1: body}}
	case key == "":
		b.list(w, query.Get("prefix"), query.Get("continuation-token"))
	case query.Has("attributes"):
		b.attributes(w, key)
	default:
		b.head(w.Header(), key, r.Header.Get("x-amz-checksum-mode") != "")
	}
}

// list gives pages of three.
func (b *bucket) list(w io.Writer, prefix, token string) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(b.objects)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	from, _ := strconv.Atoi(token)
	to := min(from+3, len(keys))
	fmt.Fprintf(w, "<ListBucketResult><Name>pail</Name><Prefix>%s</Prefix><IsTruncated>%t</IsTruncated>", prefix, to < len(keys))
	if to < len(keys) {
		fmt.Fprintf(w, "<NextContinuationToken>%d</NextContinuationToken>", to)
	}
	for _, key := range keys[from:to] {
		f := b.facts(key)
		fmt.Fprintf(w, `<Contents><Key>%s</Key><LastModified>2025-03-04T05:06:07.000Z</LastModified><ETag>"%s"</ETag><Size>%d</Size>`+
			"<ChecksumAlgorithm>%s</ChecksumAlgorithm><ChecksumType>%s</ChecksumType><StorageClass>STANDARD</StorageClass>"+
			"<Owner><DisplayName>j.doe</DisplayName><ID>%x</ID></Owner></Contents>", html.EscapeString(key), f.etag, f.size, f.algorithm, f.kind, sha256.Sum256(nil))
	}
	io.WriteString(w, "</ListBucketResult>")
}

func (b *bucket) head(h http.Header, key string, withChecksum bool) {
	f := b.facts(key)
	h.Set("ETag", `"`+f.etag+`"`)
	h.Set("Content-Length", strconv.Itoa(f.size))
	h.Set("Content-Type", "application/vnd.ms-excel")
	if h.Set("x-amz-server-side-encryption", "AES256"); f.encrypted {
		h.Set("x-amz-server-side-encryption", "aws:kms")
		h.Set("x-amz-server-side-encryption-aws-kms-key-id", "arn:aws:kms:us-east-1:1:key/1")
	}
	if withChecksum {
		h.Set("x-amz-checksum-"+f.algorithm, f.checksum+f.count)
		h.Set("x-amz-checksum-type", f.kind)
	}
}

func (b *bucket) attributes(w io.Writer, key string) {
	o, f := b.objects[key], b.facts(key)
	element := func(sum string) string { return fmt.Sprintf("<Checksum%s>%s</Checksum%[1]s>", f.algorithm, sum) }
	fmt.Fprintf(w, "<GetObjectAttributesResponse><ETag>%s</ETag><Checksum>%s<ChecksumType>%s</ChecksumType></Checksum><ObjectSize>%d</ObjectSize>",
		f.etag, element(f.checksum), f.kind, f.size)
	if o.multipart {
		fmt.Fprintf(w, "<ObjectParts><PartsCount>%d</PartsCount><IsTruncated>false</IsTruncated>", len(o.parts))
		for n := 1; n <= len(o.parts); n++ {
			fmt.Fprintf(w, "<Part><PartNumber>%d</PartNumber><Size>%d</Size>%s</Part>", n, len(o.parts[n]),
				element(base64.StdEncoding.EncodeToString(sumBy(s3Hashes[f.algorithm], o.parts[n]))))
		}
		io.WriteString(w, "</ObjectParts>")
	}
	io.WriteString(w, "</GetObjectAttributesResponse>")
}

func TestAWSCommandLine(t *testing.T) {
	tool, p, b := cloudTool(t, "aws"), newPlace(t), &bucket{objects: map[string]*object{}}
	server := httptest.NewServer(b)
	defer server.Close()
	// save runs the command line with no settings but these, and keeps what it prints.
	save := func(name, args string) {
		t.Helper()
		o := p.expect(0, append([]string{"env", "-i", "PATH=" + os.Getenv("PATH"), "HOME=" + p.dir, "LC_ALL=C.UTF-8", "AWS_EC2_METADATA_DISABLED=true",
			"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_DEFAULT_REGION=us-east-1", tool, "--endpoint-url", server.URL}, strings.Fields(args)...)...)
		p.write(name, []byte(o.stdout))
	}
	// covers wants a check to fail while a file is damaged, and only then.
	covers := func(name string, args ...string) {
		t.Helper()
		sound := []byte(p.read(name))
		p.write(name, append(bytes.Clone(sound[:len(sound)-1]), sound[len(sound)-1]+1))
		p.says(1, "FAILED", append([]string{"check"}, args...)...)
		p.write(name, sound)
		if o := p.expect(0, append([]string{"kdigest", "check"}, args...)...); strings.Contains(o.stderr, "line ") {
			t.Errorf("%q: %v", args, o)
		}
	}
	large := []string{"CRC32/large", "CRC32C/large", "CRC64NVME/large", "SHA1/large", "SHA256/large"}
	for _, name := range large {
		p.write("got/"+name, noise()[:9<<20])
	}
	for _, name := range []string{"-", "CRC64NVME/small", "a b&é.txt"} {
		p.write("got/"+name, []byte(name))
	}
	save("log", "s3 cp --recursive got s3://pail")
	b.Lock()
	b.objects["folder/"] = &object{parts: map[int][]byte{1: nil}}
	b.Unlock()

	const list = "s3api list-objects-v2 --bucket pail "
	for _, options := range []string{"", "--output text", "--query Contents", "--output text --query Contents[].[ETag,Key]"} {
		save("listing", list+options)
		covers("got/SHA1/large", "-C", "got", "listing")
		covers("got/a b&é.txt", "-C", "got", "listing")
		p.says(0, "8 files OK", "check", "-C", "got", "listing")
	}
	for _, options := range []string{"", "--output text"} {
		save("listing", list+"--prefix CRC64NVME/ "+options)
		covers("got/CRC64NVME/small", "-C", "got/CRC64NVME", "--strip-prefix", "CRC64NVME", "listing")
		save("listing", list+"--prefix nothing/ "+options)
		p.expect(2, "kdigest", "check", "-C", "got", "listing")
		save("listing", list+"--no-paginate "+options)
		if o := p.command("kdigest", "check", "-C", "got", "listing").start().wait(); o.status == 0 && !strings.Contains(o.stderr, "one page") {
			t.Errorf("%q: one page passes for all: %v", options, o)
		}
	}

	// Parts of an unusual size, and an ETag that is no digest.
	p.write("got/kms/odd", noise()[:6<<20])
	b.Lock()
	b.objects["kms/odd"] = &object{parts: map[int][]byte{1: noise()[:5_432_100], 2: noise()[5_432_100 : 6<<20]}, multipart: true}
	b.Unlock()
	save("got/kms/odd.json", "s3api head-object --bucket pail --key kms/odd")
	p.says(2, "--checksum-mode", "check", "got/kms/odd.json")
	for _, key := range []string{"kms/odd", "CRC64NVME/small", "CRC64NVME/large", "SHA1/large"} {
		save("got/"+key+".json", "s3api get-object-attributes --object-attributes ETag Checksum ObjectParts ObjectSize --bucket pail --key "+key)
		covers("got/"+key, "got/"+key+".json")
	}
	for _, key := range large {
		save("got/"+key+".json", "s3api head-object --checksum-mode ENABLED --bucket pail --key "+key)
		covers("got/"+key, "got/"+key+".json")
	}
	for _, command := range []string{"head-object --checksum-mode ENABLED --query ", "get-object-attributes --object-attributes Checksum --query Checksum."} {
		save("sum", "s3api "+command+"ChecksumSHA256 --output text --bucket pail --key SHA256/large")
		covers("got/SHA256/large", "--expect", "sha256:"+p.read("sum"), "got/SHA256/large")
	}
}
