// Usage: driver avx2|avx512 sha1|sha256|sha512 FILE...
//
// Puts files through the lanes of Intel's ipsec-mb. That is made for packets, and refuses a
// message of 64 KiB. So each piece of a file is a message, which adds a block of padding to
// every 500 or more, and what is printed is the XOR of their digests.

#include <err.h>
#include <fcntl.h>
#include <intel-ipsec-mb.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// PIECE, the size of a message, is defined by the benchmark.

typedef uint8_t digest[IMB_SHA512_DIGEST_SIZE_IN_BYTES];

struct algorithm {
	const char *name;
	IMB_HASH_ALG id;
	unsigned size;
};

static const struct algorithm algorithms[] = {
	{"sha1", IMB_AUTH_SHA_1, IMB_SHA1_DIGEST_SIZE_IN_BYTES},
	{"sha256", IMB_AUTH_SHA_256, IMB_SHA256_DIGEST_SIZE_IN_BYTES},
	{"sha512", IMB_AUTH_SHA_512, IMB_SHA512_DIGEST_SIZE_IN_BYTES},
};

static const struct algorithm *find_algorithm(const char *name)
{
	for (size_t i = 0; i < sizeof algorithms / sizeof *algorithms; i++)
		if (strcmp(name, algorithms[i].name) == 0)
			return &algorithms[i];
	errx(2, "unknown algorithm %s", name);
}

static IMB_MGR *new_manager(const char *level)
{
	IMB_MGR *manager = alloc_mb_mgr(0);
	if (!manager)
		errx(1, "out of memory");
	if (strcmp(level, "avx512") == 0)
		init_mb_mgr_avx512(manager);
	else
		init_mb_mgr_avx2(manager);
	if (imb_get_errno(manager))
		errx(1, "%s: %s", level, imb_get_strerror(imb_get_errno(manager)));
	return manager;
}

static const uint8_t *map_file(const char *name, size_t *size)
{
	struct stat info;
	int fd = open(name, O_RDONLY);
	if (fd < 0 || fstat(fd, &info) < 0)
		err(1, "%s", name);
	*size = info.st_size;
	void *bytes = mmap(NULL, *size, PROT_READ, MAP_SHARED, fd, 0);
	if (bytes == MAP_FAILED)
		err(1, "%s", name);
	close(fd);
	return bytes;
}

static void collect(digest total, const IMB_JOB *job)
{
	if (job->status != IMB_STATUS_COMPLETED)
		errx(1, "a job has status %d", job->status);
	for (unsigned i = 0; i < job->auth_tag_output_len_in_bytes; i++)
		total[i] ^= job->auth_tag_output[i];
}

static void hash_pieces(IMB_MGR *manager, const struct algorithm *algorithm, const uint8_t *bytes, size_t size, digest total)
{
	static digest pending[IMB_MAX_JOBS]; // jobs come back in order
	IMB_JOB *job;
	for (size_t at = 0; at < size; at += PIECE) {
		*IMB_GET_NEXT_JOB(manager) = (IMB_JOB){
			.cipher_mode = IMB_CIPHER_NULL,
			.cipher_direction = IMB_DIR_ENCRYPT,
			.chain_order = IMB_ORDER_HASH_CIPHER,
			.hash_alg = algorithm->id,
			.src = bytes + at,
			.msg_len_to_hash_in_bytes = size - at < PIECE ? size - at : PIECE,
			.auth_tag_output = pending[at / PIECE % IMB_MAX_JOBS],
			.auth_tag_output_len_in_bytes = algorithm->size,
		};
		for (job = IMB_SUBMIT_JOB(manager); job; job = IMB_GET_COMPLETED_JOB(manager))
			collect(total, job);
	}
	while ((job = IMB_FLUSH_JOB(manager)))
		collect(total, job);
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(2, "usage: driver avx2|avx512 sha1|sha256|sha512 FILE...");
	IMB_MGR *manager = new_manager(argv[1]);
	const struct algorithm *algorithm = find_algorithm(argv[2]);
	for (char **name = argv + 3; *name; name++) {
		size_t size;
		digest total = {0};
		const uint8_t *bytes = map_file(*name, &size);
		hash_pieces(manager, algorithm, bytes, size, total);
		munmap((void *)bytes, size);
		for (unsigned i = 0; i < algorithm->size; i++)
			printf("%02x", total[i]);
		printf("  %s\n", *name);
	}
	return 0;
}
