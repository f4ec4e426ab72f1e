package read

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/IBM/sarama"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"bankbalance/internal/kafka"
)

const (
	// pieceBytes is about how much of a compressed batch is unpacked at a time.
	pieceBytes = 256 << 10
	// keptRecordBytes of a compressed record are kept. That is enough to show that it is past every topic's limit.
	keptRecordBytes = kafka.MaxRecordBytes + 1024
	// maxZstdWindowBytes is what zstd's highest level asks for.
	maxZstdWindowBytes = 128 << 20
)

// An unpacker reads compressed batches piece by piece, since one megabyte can unpack to many gigabytes.
// It serves one goroutine, and the zero value is ready.
type unpacker struct {
	gzip     gzip.Reader
	lz4      *lz4.Reader
	zstd     *zstd.Decoder
	unpacked bufio.Reader
	piece    []byte
}

func (u *unpacker) open(codec sarama.CompressionCodec, packed []byte) (err error) {
	source := bytes.NewReader(packed)
	switch codec {
	case sarama.CompressionGZIP:
		u.unpacked.Reset(&u.gzip)
		return u.gzip.Reset(source)
	case sarama.CompressionSnappy: // it cannot pack more than 22 bytes into one
		packed, err = xerial.Decode(packed)
		u.unpacked.Reset(bytes.NewReader(packed))
		return err
	case sarama.CompressionLZ4:
		if u.lz4 == nil {
			u.lz4 = lz4.NewReader(nil)
		}
		u.lz4.Reset(source)
		u.unpacked.Reset(u.lz4)
		return nil
	case sarama.CompressionZSTD:
		if u.zstd == nil { // it fails only on wrong options
			u.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindowBytes))
		}
		u.unpacked.Reset(u.zstd)
		return u.zstd.Reset(source)
	default:
		return fmt.Errorf("compression %d is unknown", codec)
	}
}

// next returns the open batch's next whole records, and none after the last.
func (u *unpacker) next() ([]byte, error) {
	piece := u.piece[:0]
	for len(piece) < pieceBytes {
		size, err := binary.ReadVarint(&u.unpacked)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			piece, err = u.appendRecord(piece, size)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(piece) > 2*pieceBytes { // too large to copy, or to keep
		return piece, nil
	}
	u.piece = piece
	return bytes.Clone(piece), nil
}

func (u *unpacker) appendRecord(piece []byte, size int64) ([]byte, error) {
	if size < 0 {
		return nil, fmt.Errorf("a record has the size %d", size)
	}
	kept := int(min(size, keptRecordBytes))
	piece = slices.Grow(binary.AppendVarint(piece, int64(kept)), kept)
	_, err := io.ReadFull(&u.unpacked, piece[len(piece):len(piece)+kept])
	if err == nil && size > keptRecordBytes {
		slog.Warn("a compressed record is past the limit, and only its start is read", "bytes", size, "limit", kafka.MaxRecordBytes)
		_, err = u.unpacked.Discard(int(size) - kept)
	}
	return piece[:len(piece)+kept], err
}
