"""Results to metrics, figures, tables and HTML. It draws; it never trains."""
