import { expect, test } from 'vitest';
import { findViolation } from './plugin.mjs';

test.each([
  ['core/src/overlay/discovery.ts', '../wire/packet.ts', undefined],
  ['core/src/peer-node.ts', './services/port.ts', undefined],
  ['core/src/wire/packet.ts', '@aoicast/base', undefined],
  ['core/src/wire/packet.ts', '../overlay/discovery.ts', 'higher layer overlay'],
  ['core/src/services/port.ts', '../peer-node.ts', 'higher layer peer-node.ts'],
  ['core/src/peer-node.ts', './unlisted/file.ts', 'unlisted is not a layer'],
  ['core/src/peer-node.ts', '@aoicast/sdk', 'may not import sdk'],
  ['core/src/peer-node.ts', '../../base/src/errors.ts', 'outside the package'],
  ['sim/src/simulation.ts', '@aoicast/sdk/types', 'through its index.ts'],
  ['sim/src/public.ts', '@aoicast/sdk/types', undefined],
])('%s importing %s gives %s', (path, specifier, expected) => {
  expect(findViolation(`/project/packages/${path}`, specifier)).toEqual(
    expected && expect.stringContaining(expected),
  );
});
