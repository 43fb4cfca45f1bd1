"""A zip archive of XML parts, as Office, OpenDocument and EPUB files are. Parts that do not change keep their bytes."""

import posixpath
import re
import zlib
from io import BytesIO
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from lxml import etree

from fairseq_cmpt.formats.documents import InputFile
from fairseq_cmpt.formats.lines import binary_kind, refuse_expansion
from fairseq_cmpt.support.errors import UserError

MAX_UNPACKED_BYTES = 128_000_000  # parsed XML takes about ten times its size
_ENCRYPTION = ("META-INF/manifest.xml", "META-INF/encryption.xml")  # of OpenDocument and EPUB
_LOCKED = "is encrypted; save it without a password or DRM"


class Archive:
    def __init__(self, file: InputFile) -> None:
        self._name = file.name
        if file.content.startswith(b"\xd0\xcf\x11\xe0"):
            raise UserError(
                f"{file.name} is an old or encrypted Office file; save it in today's format, without a password"
            )
        if not file.content.startswith(b"PK"):
            kind = binary_kind(file.content[:512]) or "text, empty or damaged; give it its right ending"
            raise UserError(f"{file.name} is not what its ending says, but {kind}")
        try:
            self._unpack(ZipFile(BytesIO(file.content)))
        except UserError:
            raise
        except (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
            raise self.damaged(str(error) or "it ends early") from None
        self._spellings = {name.lower().replace("\\", "/"): name for name in self.parts}
        self._edited: dict[str, tuple[etree._Element, bytes]] = {}  # each with its XML as it was read

    def _unpack(self, packed: ZipFile) -> None:
        self._members = packed.infolist()
        size = sum(member.file_size for member in self._members)
        if size > MAX_UNPACKED_BYTES:
            raise UserError(f"{self._name} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB; split it")
        refuse_expansion(self._name, sum(member.compress_size for member in self._members), size)
        if any(member.flag_bits & 1 for member in self._members):
            raise UserError(f"{self._name} {_LOCKED}")
        if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in self._members):
            raise BadZipFile("its format allows no such compression")
        # Asking for the stated size keeps a member that understates it from being unpacked further.
        self.parts = {member.filename: packed.open(member).read(member.file_size) for member in self._members}

    def damaged(self, cause: str) -> UserError:
        return UserError(f"{self._name} is damaged, or has the wrong ending ({cause:.200}); save or copy it again")

    def find(self, address: str, start: str = "") -> str:
        """The name of the part that an address in the part `start` means."""
        name = posixpath.normpath(posixpath.join("/", posixpath.dirname(start), address)).lstrip("/")
        for spelling in (name, unquote(name)):
            if found := spelling if spelling in self.parts else self._spellings.get(spelling.lower()):
                return found
        raise self.damaged(f"it has no {name!r}")

    def read(self, part: str) -> etree._Element:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False)
        try:
            root = etree.fromstring(self.parts[self.find(part)].lstrip(), parser)
        except etree.XMLSyntaxError as error:
            if any(re.search(b"encryption-data|EncryptedKey|KeyInfo", self.parts.get(one, b"")) for one in _ENCRYPTION):
                raise UserError(f"{self._name} {_LOCKED}") from None
            raise self.damaged(f"{part!r}: {' '.join(error.msg.split())}") from None
        if (declarations := root.getroottree().docinfo.internalDTD) and declarations.entities():
            raise UserError(f"{self._name} declares XML entities, which are never expanded; save it again")
        return root

    def edit(self, part: str) -> etree._Element:
        """Like `read`, and changes to the tree are written back."""
        if (part := self.find(part)) not in self._edited:
            self._edited[part] = (root := self.read(part)), _serialised(root)
        return self._edited[part][0]

    def related(self, part: str, kinds: str) -> dict[str, str]:
        """By id, the parts to which an Office part has a relationship of these kinds. The archive itself is ""."""
        listing = posixpath.join(posixpath.dirname(part), "_rels", posixpath.basename(part) + ".rels")
        return {
            link.get("Id"): self.find(link.get("Target", ""), part)
            for link in (self.read(listing).iter("{*}Relationship") if listing.lower() in self._spellings else ())
            if re.fullmatch(f".*/(?:{kinds})", link.get("Type", "")) and link.get("TargetMode") != "External"
        }

    def main_part(self, root: str) -> str:
        """The main part of an Office file, which must start with the tag `root`."""
        for part in self.related("", "officeDocument").values():
            if etree.QName(self.edit(part)).localname == root:
                return part
        raise self.damaged(f"it holds no {root}")

    def packed(self) -> bytes:
        for part, (root, before) in self._edited.items():
            if (after := _serialised(root)) != before:
                self.parts[part] = after
        with ZipFile(output := BytesIO(), "w") as packed:
            for member in self._members:
                member.extra = b""  # may hold the old sizes
                packed.writestr(member, self.parts[member.filename])
        return output.getvalue()


def _serialised(root: etree._Element) -> bytes:
    tree = root.getroottree()
    return etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=tree.docinfo.standalone or None)
