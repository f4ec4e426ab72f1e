package decode

import (
	"context"
	"crypto/tls"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// maxAnswerBytes bounds one answer of the registry, and so one schema.
	maxAnswerBytes = 2 << 20
	requestTimeout = 30 * time.Second
)

// RegistryOptions say where a schema registry is, and how to get in.
type RegistryOptions struct {
	// URL is one address, or several with commas between them. A user and password in it beat those below.
	URL            string
	User, Password string
	Token          string
	Headers        map[string]string
	TLS            *tls.Config
}

// A client speaks Confluent's REST API, which other registries speak too.
type client struct {
	options   RegistryOptions
	addresses []address
	working   atomic.Int32 // the index of the address that answered last
	http      *http.Client
}

// An address is one of a registry's URLs, with the user and password taken out.
type address struct{ url, user, password string }

func newClient(o RegistryOptions) (*client, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: o.TLS, IdleConnTimeout: 30 * time.Second}
	c := &client{options: o, http: &http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		// A redirect leads to a sign-in page more often than to a schema, and the password must not follow it.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for text := range strings.SplitSeq(strings.Trim(o.URL, ", "), ",") {
		// The error leaves the text out, since a password may be in it. A slash in a password makes its rest a path.
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.ContainsAny(text, "?#") || strings.Contains(u.Path, "@") {
			return nil, errors.New("the schema registry's URL must read http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH], with signs in the password written as %2F and the like")
		}
		a := address{user: o.User, password: o.Password}
		if u.User != nil {
			a.user = u.User.Username()
			a.password, _ = u.User.Password()
			u.User = nil
		}
		a.url = strings.TrimRight(u.String(), "/")
		c.addresses = append(c.addresses, a)
	}
	return c, nil
}

func (c *client) url() string {
	urls := make([]string, len(c.addresses))
	for i, a := range c.addresses {
		urls[i] = a.url
	}
	return strings.Join(urls, ",")
}

// A source is a schema as the registry gives it.
type source struct {
	Type       string      `json:"schemaType"` // empty for Avro
	Text       string      `json:"schema"`
	References []reference `json:"references"`

	name string // by which another schema refers to it
}

// A reference names another schema: a type for Avro, a file for Protobuf.
type reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

var (
	errNotFound = errors.New("the registry does not have it")
	errTooLarge = fmt.Errorf("it has more than %d MiB, or more than %d references, or more than %d MiB with them",
		maxAnswerBytes>>20, maxReferences, maxSourceBytes>>20)
	errNoSuchRoute = errors.New("does not answer as a schema registry does (HTTP 404): check the URL and its path")
)

// get returns the schema at path, from the first address that works. Only errNotFound and errTooLarge are final.
func (c *client) get(ctx context.Context, path string) (schema source, err error) {
	first := int(c.working.Load())
	for i := range c.addresses {
		index := (first + i) % len(c.addresses)
		schema, err = c.ask(ctx, c.addresses[index], path)
		if err == nil || errors.Is(err, errNotFound) || errors.Is(err, errTooLarge) {
			c.working.Store(int32(index))
			return schema, err
		}
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = fmt.Errorf("does not answer: %w", failure.Err)
		}
	}
	return source{}, fmt.Errorf("the schema registry %s %w", c.url(), err)
}

func (c *client) ask(ctx context.Context, at address, path string) (source, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, at.url+path, nil)
	if err != nil {
		return source{}, err
	}
	request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json")
	for name, value := range c.options.Headers {
		request.Header.Set(name, value)
	}
	if at.user != "" || at.password != "" {
		request.SetBasicAuth(at.user, at.password)
	} else if c.options.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.options.Token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return source{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if err != nil {
		return source{}, fmt.Errorf("broke off its answer: %w", err)
	}
	return readAnswer(response.StatusCode, body)
}

// readAnswer never quotes the body, in which a proxy may repeat the request's secrets.
func readAnswer(status int, body []byte) (source, error) {
	const subjectNotFound, schemaNotFound = 40401, 40403 // and between them, the version
	var answer struct {
		source
		Code int `json:"error_code"`
	}
	err := json.Unmarshal(body, &answer)
	switch {
	case status == http.StatusOK && len(body) > maxAnswerBytes && body[0] == '{':
		return source{}, errTooLarge
	case status == http.StatusOK && err == nil && answer.Text != "":
		return answer.source, nil
	case status == http.StatusNotFound && err == nil && answer.Code >= subjectNotFound && answer.Code <= schemaNotFound:
		return source{}, errNotFound
	case status == http.StatusNotFound:
		return source{}, errNoSuchRoute
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return source{}, fmt.Errorf("refuses the sign-in (HTTP %d): check basic.auth.user.info or bearer.auth.token in --command-config", status)
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return source{}, fmt.Errorf("answers HTTP %d %s", status, http.StatusText(status))
	}
	return source{}, fmt.Errorf("does not answer as a schema registry does (HTTP %d): check the URL and its path", status)
}
