import { expect, test } from 'vitest';
import { createExpiredTombstone, getRecordVersion, startEpoch } from './entity-record.ts';
import { EMPTY_STATE } from './field-codecs.ts';
import { mergeRecords } from './record-merge.ts';
import { applyOperation } from './record-operations.ts';

const SPAWN_FIELDS = { kind: 'k', isOwnerScoped: false, position: { x: 0, y: 0 }, state: EMPTY_STATE };

function spawnRecord(by, spawnFields = {}) {
  return applyOperation(
    undefined,
    { type: 'spawn', ...SPAWN_FIELDS, ...spawnFields, spawnId: { by, sequence: 0 } },
    { from: by, nowMs: 1 },
  ).next;
}

function applyCommand(record, caller, type) {
  const next = {
    ...record,
    version: record.version + 1,
    tombstone: type === 'taken' ? { by: caller, atMs: 5 } : undefined,
  };
  const dedupEntry = {
    caller,
    sequence: next.version,
    untilMs: 0,
    results: [{ type }],
    recordVersion: getRecordVersion(next),
  };
  return { ...next, dedupEntries: [...record.dedupEntries, dedupEntry] };
}

const getLosers = ({ notifications }) =>
  notifications
    .filter(({ operation }) => operation !== 'ownership')
    .map(({ to, operation }) => `${to} ${operation}`);
const mergeBothWays = (a, b) => [mergeRecords(a, b, 10), mergeRecords(b, a, 10)];
const base = applyCommand(spawnRecord('owner'), 'early', 'returned');

test('a stale replica loses, and no conflict is reported', () => {
  let latest = applyCommand(base, 'late', 'returned');
  for (let owners = 1; owners <= 12; owners++) {
    latest = startEpoch(latest, `owner ${owners}`, 100 * owners);
    for (const merged of mergeBothWays(latest, base))
      expect([merged.owner, getLosers(merged)]).toEqual([latest.owner, []]);
  }
});

test('a fork with commands beats one without', () => {
  for (const merged of mergeBothWays(applyCommand(base, 'a', 'returned'), startEpoch(base, 'other', 100)))
    expect([merged.owner, getLosers(merged)]).toEqual(['owner', []]);
});

test('a take wins, and only commands after the fork are lost', () => {
  for (const merged of mergeBothWays(
    applyCommand(base, 'a', 'taken'),
    applyCommand(startEpoch(base, 'other', 100), 'b', 'returned'),
  ))
    expect([merged.tombstone.by, getLosers(merged)]).toEqual(['a', ['b call']]);
});

test('a take wins, however often the owner changed on the other side', () => {
  let other = base;
  for (let owners = 1; owners <= 12; owners++) other = startEpoch(other, `owner ${owners}`, 100 * owners);
  for (const merged of mergeBothWays(applyCommand(base, 'a', 'taken'), other))
    expect([merged.tombstone?.by, getLosers(merged)]).toEqual(['a', []]);
});

test("on a tie the later primary's record wins, since it has all that a connected world confirmed", () => {
  const takes = mergeBothWays(
    applyCommand(base, 'a', 'taken'),
    applyCommand(startEpoch(base, 'other', 100), 'b', 'taken'),
  );
  expect(takes.map(getLosers)).toEqual([['b take'], ['a take']]);
  expect(mergeBothWays(spawnRecord('a'), spawnRecord('b')).map(getLosers)).toEqual([
    ['b spawn'],
    ['a spawn'],
  ]);
});

test('an entity that expired only because its owner was unreachable survives', () => {
  const ownerScoped = spawnRecord('owner', { isOwnerScoped: true });
  for (const merged of mergeBothWays(
    { ...ownerScoped, version: 3 },
    { ...startEpoch(ownerScoped, 'other', 100), ...createExpiredTombstone(100) },
  ))
    expect(merged).toMatchObject({ owner: 'owner', tombstone: undefined });
});

test('an expired notification does not suppress a new one for the same peer', () => {
  const expired = { to: 'b', operation: 'call', sequence: 0, untilMs: 5 };
  const winner = {
    ...applyCommand(applyCommand(base, 'a', 'returned'), 'a', 'returned'),
    notifications: [expired],
  };
  const loser = applyCommand(startEpoch(base, 'other', 100), 'b', 'returned');
  const { notifications } = mergeRecords(winner, loser, 10);
  expect(notifications.filter(({ to, untilMs }) => to === 'b' && untilMs > 10)).toHaveLength(1);
});
