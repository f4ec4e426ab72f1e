package api

import (
	"embed"
	"io/fs"
	"net/http"
)

// The folder also holds the settings of the linter and the type check, which are not served.
//
//go:embed page/*.html page/*.css page/*.js page/*.svg
var pageFiles embed.FS

// pagePolicy lets the page load and call only this server, and makes the browser refuse any text that is used as markup.
const pagePolicy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// servePage serves the page's files. They hold no data, and so need no token.
func servePage(w http.ResponseWriter, r *http.Request, path string) {
	if path == "/" {
		path = "/index.html"
	}
	if info, err := fs.Stat(pageFiles, "page"+path); err != nil || info.IsDir() {
		fail(noRoute, "there is nothing at this path").write(w)
		return
	}
	w.Header().Set("Content-Security-Policy", pagePolicy)
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeFileFS(w, r, pageFiles, "page"+path)
}
