package cli

import (
	"testing"
	"time"
)

func TestSizes(t *testing.T) {
	const refused = -1
	for value, want := range map[string]int64{
		"1": 1, "4096": 4096, "80M": 80 << 20, "80m": 80 << 20, "8MiB": 8 << 20, "1.5G": 3 << 29, "2T": 2 << 40, "010K": 10 << 10,
		"9223372036854775807": 1<<63 - 1,
		"":                    refused, "0": refused, "-1": refused, "M": refused, "1.5": refused, "80MB": 80e6, "1.5kB": 1500, "80Mbit": refused, "1X": refused, "1e3": refused,
		"1 M": refused, "8388608T": refused, "99999999.5T": refused, "-1.5M": refused, "1..5M": refused,
	} {
		got := int64(refused)
		if err := size(value, 1, &got); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q: got %d and %v", value, got, err)
		}
	}
}

func TestDurations(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"90m": 90 * time.Minute, "35d": 35 * day, "2w": 14 * day, "1.5d": 36 * time.Hour, "1w1d12h": 8*day + 12*time.Hour, "1ns": 1,
		"": 0, "6": 0, "0s": 0, "d": 0, "-1d": 0, "1d1w": 0, "1e9w": 0, "NaNd": 0,
	} {
		var got time.Duration
		if err := duration(text, &got); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v and %v", text, got, err)
		}
	}
}
