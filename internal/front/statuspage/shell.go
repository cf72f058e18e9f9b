package statuspage

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

var (
	//go:embed web/page.html
	markup string
	//go:embed web/page.css
	styles string
	//go:embed web/dom.js
	domScript string
	//go:embed web/chart.js
	chartScript string
	//go:embed web/list.js
	listScript string
	//go:embed web/group.js
	groupScript string
	//go:embed web/node.js
	nodeScript string
	//go:embed web/find.js
	findScript string
	//go:embed web/usage.js
	usageScript string
	//go:embed web/app.js
	appScript string
)

// The page is one document, because a browser sends no bearer token for a script or a style sheet.
var (
	script = unixLines(domScript + chartScript + listScript + groupScript + nodeScript + findScript + usageScript + appScript)
	style  = unixLines(styles)

	shell = strings.NewReplacer(
		"<style></style>", "<style>"+style+"</style>",
		`<script type="module"></script>`, `<script type="module">`+script+"</script>",
	).Replace(markup)
	lockedShell = strings.Replace(shell, "<body>", "<body data-locked>", 1)

	// With Trusted Types and no policy, the browser refuses to parse any string as markup.
	securityPolicy = "default-src 'none'; script-src " + hashSource(script) + "; style-src " + hashSource(style) +
		"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" +
		"; require-trusted-types-for 'script'; trusted-types 'none'"
)

// unixLines does what a browser does before it hashes, for a checkout with CRLF line ends.
func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// ServeShell answers GET / with the page, which holds no data. With status 401 it opens on its sign-in.
func (p *Page) ServeShell(w http.ResponseWriter, _ *http.Request, status int) {
	document := shell
	if status == http.StatusUnauthorized {
		document = lockedShell
		if w.Header().Get("WWW-Authenticate") == "" {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
	}
	w.Header().Set("Content-Security-Policy", securityPolicy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	writeHeader(w, status, "text/html; charset=utf-8")
	_, _ = io.WriteString(w, document)
}
