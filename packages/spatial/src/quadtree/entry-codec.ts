/** The wire and storage format of an index entry. */
import {
  boolean,
  bytes,
  MAX_NAME_LENGTH,
  MAX_USER_LENGTH,
  optional,
  peerId,
  struct,
  text,
  type Codec,
} from '@aoicast/base';
import { boxCodec } from '../box.ts';
import { MAX_DATA_BYTES } from '../limits.ts';
import type { IndexEntry } from './namespace.ts';

/** The limits leave space for a service's own fields around an id or a game's data. */
export const entryId = text(MAX_NAME_LENGTH + 32);
const data = bytes(MAX_DATA_BYTES + 1024);

export const blockKey = text(64);

export const entry: Codec<IndexEntry> = struct({
  id: entryId,
  box: boxCodec,
  data,
  shared: boolean,
  writer: peerId,
  user: optional(text(MAX_USER_LENGTH)),
});
