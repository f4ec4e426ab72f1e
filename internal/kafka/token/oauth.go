package token

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// ClientCredentials are what OAuth's grant of that name needs.
type ClientCredentials struct {
	URL, ID, Secret, Scope string
	// TLS is nil for the system's authorities.
	TLS *tls.Config
}

// FromOAuth returns the tokens of an OAuth server.
func FromOAuth(c ClientCredentials) *Source {
	grant := &clientcredentials.Config{TokenURL: c.URL, ClientID: c.ID, ClientSecret: c.Secret, Scopes: strings.Fields(c.Scope)}
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS, DisableKeepAlives: true},
		// A redirect could take the secret to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return NewSource(func(ctx context.Context) (Token, error) {
		given, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		if err != nil {
			return Token{}, explain(err)
		}
		return Token{given.AccessToken, expiry(given)}, nil
	})
}

// explain leaves out the server's own text, which may repeat the secret. It wraps no cause, since a
// failure of the network or of TLS would then be taken for the broker's.
func explain(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w: the token server's certificate was not accepted: %s", ErrRefused, err.Error())
	}
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return errors.New("asking the token server: " + err.Error())
	}
	status := answer.Response.StatusCode
	cause := strings.TrimSuffix(fmt.Sprintf("the token server answers %d %.40q", status, answer.ErrorCode), ` ""`)
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return errors.New(cause)
	}
	return fmt.Errorf("%w: %s", ErrRefused, cause)
}

// expiry is the time that the server gives beside the token, or else the one in a JSON Web Token. Where there is neither, it is soon.
func expiry(given *oauth2.Token) time.Time {
	if !given.Expiry.IsZero() {
		return given.Expiry
	}
	var claims struct {
		Expires float64 `json:"exp"`
	}
	if parts := strings.Split(given.AccessToken, "."); len(parts) == 3 {
		payload, err := base64.RawURLEncoding.DecodeString(parts[1])
		if err == nil && json.Unmarshal(payload, &claims) == nil && claims.Expires > 0 {
			return time.UnixMilli(int64(claims.Expires * 1000))
		}
	}
	return time.Now().Add(2 * time.Minute)
}
