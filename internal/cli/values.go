package cli

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// size reads a number of bytes, as 4096, 80M, 1.5g or 8MiB. Units are powers of 1024, but as in
// GNU's tools those such as MB are powers of 1000.
func size(value string, least int64, to *int64) error {
	const units = "KMGT"
	end := strings.LastIndexAny(value, "0123456789") + 1
	number, unit := value[:end], strings.ToUpper(value[end:])
	power := 0
	if unit != "" && (len(unit) == 1 || unit[1:] == "IB" || unit[1:] == "B") {
		power = strings.IndexByte(units, unit[0]) + 1
	}
	n, err := strconv.ParseInt(number, 10, 64)
	scale := int64(1) << (10 * power)
	if power > 0 && unit[1:] == "B" {
		scale = int64(math.Pow(1000, float64(power)))
	}
	if power > 0 && strings.Trim(number, "0123456789") == "." {
		var fraction float64
		fraction, err = strconv.ParseFloat(number, 64)
		if n = math.MaxInt64; fraction*float64(scale) < math.MaxInt64 {
			n, scale = int64(fraction*float64(scale)), 1
		}
	}
	if err != nil || unit != "" && power == 0 || n < least || n > math.MaxInt64/scale {
		return errors.New("expected a number of bytes from " + strconv.FormatInt(least, 10) + ", with K, M, G or T for powers of 1024")
	}
	*to = n * scale
	return nil
}

// partSize also takes the AWS command line's spelling, in which 16MB is 16 MiB.
func partSize(value string, to *int64) error {
	return size(strings.NewReplacer("KB", "K", "MB", "M", "GB", "G", "TB", "T").Replace(strings.ToUpper(value)), 1, to)
}

// duration reads one as Go does, after any weeks and days: 90m, 35d, 2w or 1d12h.
func duration(value string, to *time.Duration) error {
	var hours float64
	for _, unit := range [...]struct {
		letter string
		hours  float64
	}{{"w", 7 * 24}, {"d", 24}} {
		number, rest, found := strings.Cut(value, unit.letter)
		if n, err := strconv.ParseFloat(number, 64); found && err == nil {
			hours, value = hours+n*unit.hours, rest
		}
	}
	d, err := time.ParseDuration(strconv.FormatFloat(hours, 'f', -1, 64) + "h" + value)
	if err != nil || d <= 0 {
		return errors.New("expected a duration, such as 90m, 6h, 35d or 2w")
	}
	*to = d
	return nil
}

func count(value string, most uint64, to *int) error {
	n, err := strconv.ParseUint(value, 10, 64)
	if err != nil || n < 1 || n > most {
		return errors.New("expected a number from 1 to " + strconv.FormatUint(most, 10))
	}
	*to = int(n)
	return nil
}

func choose[T ~int](value, choices string, to *T) error {
	words := strings.Split(choices, "|")
	i := slices.Index(words, value)
	if i < 0 {
		return errors.New("expected one of " + strings.Join(words, ", ") + suggest(value, words))
	}
	*to = T(i)
	return nil
}
