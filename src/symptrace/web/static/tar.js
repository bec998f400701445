// Writes a tar archive without reading the files into memory.

const BLOCK_SIZE = 512;
const MAX_NAME_BYTES = 100;
const SIZE_OFFSET = 124;
const CHECKSUM_OFFSET = 148;
const TYPE_OFFSET = 156;
const REGULAR_FILE_TYPE = "0";
const LONG_NAME_TYPE = "L"; // GNU's extension: the content is the name of the next member

const encodeText = (text) => new TextEncoder().encode(text);
const formatOctal = (value, width) => value.toString(8).padStart(width, "0");

function createMember(nameBytes, content, type) {
  const header = new Uint8Array(BLOCK_SIZE);
  header.set(nameBytes.slice(0, MAX_NAME_BYTES));
  header.set(encodeText(formatOctal(content.size, 12)), SIZE_OFFSET);
  header.set(encodeText(type), TYPE_OFFSET);
  header.set(encodeText(" ".repeat(8)), CHECKSUM_OFFSET); // the checksum counts its own field as spaces
  const checksum = header.reduce((sum, byte) => sum + byte);
  header.set(encodeText(`${formatOctal(checksum, 6)}\0`), CHECKSUM_OFFSET);
  const padding = new Uint8Array((BLOCK_SIZE - (content.size % BLOCK_SIZE)) % BLOCK_SIZE);
  return [header, content, padding];
}

// A file from a directory input keeps its path, which starts with the name of the chosen directory.
export function createTarArchive(files, archiveName) {
  const members = files.flatMap((file) => {
    const nameBytes = encodeText(file.webkitRelativePath || file.name);
    const member = createMember(nameBytes, file, REGULAR_FILE_TYPE);
    if (nameBytes.length <= MAX_NAME_BYTES) return member;
    return [...createMember(encodeText("././@LongLink"), new Blob([nameBytes]), LONG_NAME_TYPE), ...member];
  });
  const endMarker = new Uint8Array(2 * BLOCK_SIZE);
  return new File([...members, endMarker], archiveName);
}
