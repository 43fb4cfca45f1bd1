"""Catalogues of messages: gettext's PO, Qt's TS and XLIFF. `formats.read_catalogue` opens one, to read or to fill."""
