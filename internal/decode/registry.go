package decode

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"sync"
	"time"
)

const (
	// maxReferences and maxSourceBytes bound a schema together with all that it refers to.
	maxReferences  = 200
	maxSourceBytes = 4 << 20
	// maxCachedBytes bounds the texts of the schemas that are kept. Each answer counts as minCachedBytes at least.
	maxCachedBytes = 16 << 20
	minCachedBytes = 1 << 10

	// maxWait is how long a Decoder waits for a schema. The lookup goes on after that, for up to lookupTimeout.
	maxWait       = 2 * time.Second
	lookupTimeout = 5 * time.Minute
	// lookupInterval keeps a flood of unknown ids from flooding the registry.
	lookupInterval = 5 * time.Millisecond
	// A failed lookup stands for a time that doubles with each repeat. So a schema is found soon after it
	// is registered, and yet a million records with one unknown id cost few requests.
	firstRetry = 10 * time.Millisecond
	lastRetry  = time.Second
)

// A Registry gives the schemas of framed records. Goroutines may share it.
type Registry struct {
	client *client

	mu          sync.Mutex
	lookups     map[schemaID]*lookup
	cachedBytes int
	nextLookup  time.Time
}

// A lookup is one attempt to get a schema. Its result is set, under the registry's lock, before done is closed.
type lookup struct {
	done       chan struct{}
	retryAfter time.Duration

	schema  schema
	err     error
	expires time.Time // zero for never
	bytes   int
}

// NewRegistry checks the options. It asks the registry nothing yet.
func NewRegistry(o RegistryOptions) (*Registry, error) {
	c, err := newClient(o)
	if err != nil {
		return nil, err
	}
	return &Registry{client: c, lookups: map[schemaID]*lookup{}}, nil
}

// URL is the registry's address, without a user or password.
func (r *Registry) URL() string { return r.client.url() }

func (r *Registry) schema(id schemaID) (schema, error) {
	l := r.lookupOf(id)
	select {
	case <-l.done: // without the cost of a timer
		return l.schema, l.err
	default:
	}
	select {
	case <-l.done:
		return l.schema, l.err
	case <-time.After(maxWait):
		return nil, fmt.Errorf("the schema registry %s is slow: it has not given schema %s within %s", r.URL(), id, maxWait)
	}
}

// lookupOf returns the lookup that stands for id, and starts one if none does.
func (r *Registry) lookupOf(id schemaID) *lookup {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.lookups[id]
	if last != nil && (last.expires.IsZero() || time.Now().Before(last.expires)) {
		return last
	}
	l := &lookup{done: make(chan struct{}), retryAfter: firstRetry}
	if last != nil {
		l.retryAfter = min(2*last.retryAfter, lastRetry)
		r.cachedBytes -= last.bytes
	}
	r.lookups[id] = l
	delay := max(time.Until(r.nextLookup), 0)
	r.nextLookup = time.Now().Add(delay + lookupInterval)
	time.AfterFunc(delay, func() { r.run(id, l) })
	return l
}

func (r *Registry) run(id schemaID, l *lookup) {
	found, size, err := r.load(id)
	refusal, final := errors.AsType[*Error](err)

	r.mu.Lock()
	defer r.mu.Unlock()
	defer close(l.done)
	l.schema, l.err = found, err
	if err != nil && (!final || refusal.Reason == UnknownSchema) {
		l.expires = time.Now().Add(l.retryAfter)
	}
	size = max(size, minCachedBytes)
	for otherID, other := range r.lookups { // a map's order is random, and so is what is forgotten
		if r.cachedBytes+size <= maxCachedBytes {
			break
		}
		if other.bytes > 0 { // else it is still under way
			r.cachedBytes -= other.bytes
			delete(r.lookups, otherID)
		}
	}
	l.bytes = size
	r.cachedBytes += size
}

// load fetches and compiles a schema, and tells the size of its texts.
func (r *Registry) load(id schemaID) (schema, int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	f := fetcher{client: r.client, seen: map[string]bool{}}
	err := f.fetchRoot(ctx, id)
	switch {
	case errors.Is(err, errNotFound):
		return nil, 0, refuse(UnknownSchema, "schema %s: %v", id, err)
	case errors.Is(err, errTooLarge):
		return nil, 0, refuse(BadSchema, "schema %s: %v", id, err)
	case err != nil:
		return nil, 0, err
	}
	compiled, err := compile(f.sources)
	if err != nil {
		return nil, 0, refuse(BadSchema, "schema %s cannot be used: %.300v", id, err)
	}
	return compiled, f.bytes, nil
}

// compile takes a schema's sources: each after those that it refers to, so the schema's own is the last.
func compile(sources []source) (schema, error) {
	switch kind := sources[len(sources)-1].Type; kind {
	case "", "AVRO":
		return compileAvro(sources)
	case "PROTOBUF":
		return compileProtobuf(sources)
	case "JSON":
		return compileJSONSchema(sources)
	default:
		return nil, fmt.Errorf("its type %.20q is none of AVRO, PROTOBUF and JSON", kind)
	}
}

// A fetcher gathers the sources of one schema.
type fetcher struct {
	client  *client
	sources []source
	seen    map[string]bool // the references' names
	bytes   int
}

func (f *fetcher) fetchRoot(ctx context.Context, id schemaID) error {
	if id.number > math.MaxInt32 { // registries do not take that for an id, and answer as if the path were wrong
		return errNotFound
	}
	if !id.isGUID {
		return f.fetch(ctx, "", "/schemas/ids/"+id.String())
	}
	err := f.fetch(ctx, "", "/schemas/guids/"+id.String())
	if errors.Is(err, errNoSuchRoute) {
		// An older registry has no route for GUIDs. It shows that it is a registry by how it answers for a number.
		_, err = f.client.get(ctx, "/schemas/ids/1")
		if err == nil || errors.Is(err, errNotFound) || errors.Is(err, errTooLarge) {
			return fmt.Errorf("%w: it knows no GUIDs", errNotFound)
		}
	}
	return err
}

func (f *fetcher) fetch(ctx context.Context, name, path string) error {
	found, err := f.client.get(ctx, path)
	if err != nil {
		return err
	}
	f.bytes += len(found.Text)
	for _, ref := range found.References {
		if f.seen[ref.Name] {
			continue
		}
		f.seen[ref.Name] = true
		if len(f.seen) > maxReferences || f.bytes > maxSourceBytes {
			return errTooLarge
		}
		// Old records still need a schema whose subject has been deleted.
		err := f.fetch(ctx, ref.Name, fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(ref.Subject), ref.Version))
		if err == errNotFound { //nolint:errorlint // only the reference that is missing is named
			return fmt.Errorf("it refers to version %d of %.100q, and %w", ref.Version, ref.Subject, err)
		}
		if err != nil {
			return err
		}
	}
	found.name = name
	f.sources = append(f.sources, found)
	return nil
}
