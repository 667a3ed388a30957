"""The playground: one page, and one function that answers all that the page asks.

answers    `answer`, from JSON to JSON, and the table of its handlers
requests   reading a request, which may come from anyone's link
formula    the Formula tab, with its `plot`; the examples are in `examples.toml`
network/   the Network tab
practice   the Practice tab; the problems are in `problems.toml`
walks      a walkthrough as the page's viewer takes it, and as files to save
assembly   the page as one string, from the files in `page/`

It reaches a browser from `server` or as a `single_file/`, and `policy` confines it in both.
"""
