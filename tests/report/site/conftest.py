from tests.report.site.browser import chromium, page

__all__ = ["chromium", "page"]
