"""The playground: one page, and one function that answers all that the page asks.

answers    `answer`, from JSON to JSON, and the table of its handlers
requests   reading a request, which may come from anyone's link
walks      a walkthrough as the page's viewer takes it, and as files to save
assembly   the page as one string, from the files in `page/`
"""
