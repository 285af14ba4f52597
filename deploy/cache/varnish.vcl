# A Varnish cache in front of doorward, which agents go past. Run doorward with
# `--trusted-proxy 127.0.0.1`.
vcl 4.1;

backend doorward {
    .host = "127.0.0.1:8080";
}

sub vcl_recv {
    if (req.http.Signature-Agent || req.http.CAP-From || req.http.Accept ~ "(?i)text/markdown"
        # Fragments that cover every name in doorward's catalogue. Add the tokens of your own agents.
        || req.http.User-Agent ~ "(?i)-ai|-user|agent|aider/|amazon-kendra|amazon-qbusiness|amazonbuy|anchor browser|anomura"
        || req.http.User-Agent ~ "(?i)bigsur[.]ai|bot|claude|cloudflare-autorag|codex|copilot|cotoyogi|crawl|deepseek|devin"
        || req.http.User-Agent ~ "(?i)exauser|fetch|gemini|google-jetski-antigravity|grok|hunyuan|img2dataset|kiro|laion|linkreader"
        || req.http.User-Agent ~ "(?i)meta-external|mistral|modelcontextprotocol|mozilla-tabstack|newsai|notebooklm|novaact|omgili|opencode"
        || req.http.User-Agent ~ "(?i)poggio-citations|proratainc|qoder|qwencode|spider|terra cotta|terracotta|webindex"
        || req.http.User-Agent ~ "(?i)webzio-extended|yandexadditional"
    ) {
        return (pass);
    }
}
