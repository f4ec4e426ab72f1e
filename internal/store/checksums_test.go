package store

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestChecksumsMatchAMapAsTheyGrowIntoAFile(t *testing.T) {
	const keys = 40_000
	c, model, random := checksums{dir: t.TempDir()}, map[string]uint32{}, rand.New(rand.NewPCG(1, 0))
	defer c.reset()
	for i := range 3 * keys {
		w := write{key: []byte(strconv.Itoa(random.IntN(keys)))}
		if random.IntN(4) != 0 {
			w.value = []byte(strconv.Itoa(i))
		}
		model[string(w.key)] = checksumOf(w.key, w.value)
		_, err := c.note(w)
		must(t, err)
	}
	var sum uint64
	for i := range keys {
		got, err := c.get([]byte(strconv.Itoa(i)))
		if want := model[strconv.Itoa(i)]; got != want || err != nil {
			t.Fatalf("key %d has %d (%v), want %d", i, got, err, want)
		}
		sum += uint64(got)
	}
	if c.sum != sum || len(c.buckets) <= maxHeapBytes {
		t.Errorf("the sum is %d, want %d, in %d bytes", c.sum, sum, len(c.buckets))
	}
}

func TestDamagedChecksumsHideNoKey(t *testing.T) {
	c, key := checksums{}, []byte("key")
	_, err := c.note(write{key, []byte("value")})
	must(t, err)
	b, _, err := findSlot(c.buckets, slotHash(key))
	must(t, err)
	damaged := []bucket{{}}
	for bit := range 8 * bucketBytes {
		damaged = append(damaged, *b)
		damaged[bit+1][bit/8] ^= 1 << (bit % 8)
	}
	for i := range damaged {
		*b = damaged[i]
		if _, err := c.get(key); !errors.Is(err, ErrDamaged) {
			t.Fatalf("damage %d gave %v", i, err)
		}
	}
}

func TestDeletedKeysDoNotPileUpInTheChecksums(t *testing.T) {
	var c checksums
	for i := range 10_000 {
		key := []byte(strconv.Itoa(i))
		_, err := c.note(write{key, key}, write{key: key})
		must(t, err)
	}
	if len(c.buckets) > minBuckets*bucketBytes {
		t.Errorf("no keys take %d bytes", len(c.buckets))
	}
}
