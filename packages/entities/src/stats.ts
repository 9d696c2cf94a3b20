import type { EntityComponents } from './entity-components.ts';
import type { EntitiesStats } from './types.ts';

export function collectStats({ context, ownership, receiver }: EntityComponents): EntitiesStats {
  return {
    region: structuredClone(receiver.region),
    owned: [...ownership.owned.values()]
      .filter(({ record }) => !record.tombstone)
      .map(({ id, record, workingState, isAwake, hasTick, indexWriter }) => ({
        id,
        kind: record.kind,
        position: { ...workingState.position },
        awake: isAwake,
        region: hasTick ? structuredClone(indexWriter.box) : undefined,
      })),
    watched: [...receiver.replicas.values()].map(({ id, kind, position, owner, region }) => ({
      id,
      kind,
      position,
      owner,
      region,
    })),
    audience: [...ownership.sender.targets.values()].flatMap(({ id, bytesPerSecond, delayMs }) =>
      id === context.localPeerId || delayMs === undefined ? [] : [{ peerId: id, bytesPerSecond, delayMs }],
    ),
    ...ownership.counts,
  };
}
