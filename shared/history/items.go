package history

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// The sort keys of the kind store.History begin with these.
const (
	cursorSort      = "cursor"
	directoryPrefix = "directory/" // and the first digit of a server's id
	totalsPrefix    = "totals/"    // and a month
	serverPrefix    = "server/"    // and publisher/server/month
	gamesPrefix     = "games/"     // and publisher/server/day
)

var cursorKey = store.History.Key(cursorSort)

func directoryKey(id protocol.ServerID) store.Key {
	return store.History.Key(directoryPrefix + string(id[:1]))
}

func directoryKeys() (keys []store.Key) {
	for _, digit := range "0123456789abcdef" {
		keys = append(keys, directoryKey(protocol.ServerID(digit)))
	}
	return keys
}

const monthLayout = "2006-01"

func monthOf(t int64) string { return time.Unix(t, 0).UTC().Format(monthLayout) }

func nextMonth(t int64) int64 {
	year, month, _ := time.Unix(t, 0).UTC().Date()
	return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC).Unix()
}

func totalsKey(t int64) store.Key { return store.History.Key(totalsPrefix + monthOf(t)) }

func serverKey(ref servers.Ref, t int64) store.Key {
	return store.History.Key(under(serverPrefix, ref) + monthOf(t))
}

func gamesKey(ref servers.Ref, t int64) store.Key {
	return store.History.Key(under(gamesPrefix, ref) + time.Unix(t, 0).UTC().Format(time.DateOnly))
}

func under(prefix string, ref servers.Ref) string {
	return prefix + string(ref.Publisher) + "/" + string(ref.ID) + "/"
}

func monthExpiry(t int64) int64 { return nextMonth(t) + int64(Retention.Seconds()) }
func gamesExpiry(t int64) int64 { return startOf(aDay, t) + aDay + int64(GameRetention.Seconds()) }

// packed stores a value as compressed CBOR, because items are billed by the kilobyte.
type packed[T any] struct {
	value    T
	unpacked []byte // the CBOR that value was read from, if it was
}

// compressor is shared, because its tables are larger than any item.
var compressor struct {
	sync.Mutex
	writer *flate.Writer
}

func (p *packed[T]) MarshalBinary() ([]byte, error) {
	data, err := cbor.Marshal(&p.value)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	compressor.Lock()
	defer compressor.Unlock()
	if compressor.writer == nil {
		compressor.writer, _ = flate.NewWriter(nil, 4) // only a bad level fails
	}
	compressor.writer.Reset(&out)
	_, _ = compressor.writer.Write(data) // a buffer takes everything
	err = compressor.writer.Close()
	return out.Bytes(), err
}

// decompressors are reused for the same reason.
var decompressors = sync.Pool{New: func() any { return flate.NewReader(nil) }}

func (p *packed[T]) UnmarshalBinary(data []byte) error {
	const maxUnpacked, usualRatio = 8 << 20, 4 // an imported item may be anything
	reader := decompressors.Get().(io.Reader)
	defer decompressors.Put(reader)
	if err := reader.(flate.Resetter).Reset(bytes.NewReader(data), nil); err != nil {
		return err
	}
	unpacked := bytes.NewBuffer(make([]byte, 0, usualRatio*len(data)+bytes.MinRead))
	if _, err := unpacked.ReadFrom(io.LimitReader(reader, maxUnpacked)); err != nil {
		return err
	}
	p.unpacked = unpacked.Bytes()
	return cbor.Unmarshal(p.unpacked, &p.value)
}

// isPackOf reports whether the bytes that p was read from are also those of value.
func (p *packed[T]) isPackOf(value *T) bool {
	data, err := cbor.Marshal(value)
	return err == nil && bytes.Equal(data, p.unpacked)
}

// decode returns an item's value, or the zero value if it is absent. A damaged item counts
// as absent, so that it costs only its own figures, and the job can write over it.
func decode[T any](h *History, it store.Item) (value T, err error) {
	record, err := store.Decode[packed[T]](it)
	if damage, damaged := errors.AsType[*store.Damage](err); damaged {
		damage.Log(h.log)
		return value, nil
	}
	return record.Value.value, err
}

func load[T any](ctx context.Context, h *History, key store.Key) (value T, it store.Item, err error) {
	items, err := h.store.Get(ctx, key)
	if err != nil {
		return value, it, err
	}
	value, err = decode[T](h, items[0])
	return value, items[0], err
}

// put returns the write that replaces an item with value.
func put[T any](it store.Item, value T, expires int64) store.Write {
	return store.Record[packed[T]]{Item: it, Value: packed[T]{value: value}}.PutUntil(expires)
}

// update lets change edit one item, and stores it until the time that change returns, if it changed.
func update[T any](ctx context.Context, h *History, key store.Key, change func(*T) (expires int64, changed bool)) error {
	return store.Retry(ctx, func() error {
		value, it, err := load[T](ctx, h, key)
		if err != nil {
			return err
		}
		expires, changed := change(&value)
		if !changed {
			return nil
		}
		return store.Apply(ctx, h.store, put(it, value, expires))
	})
}
