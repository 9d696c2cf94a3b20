/** Computes what no single peer knows: a whole multicast tree, and the accuracy of everyone's `peers`. */
import type { World } from 'aoicast/sim';
import { AOI_RADIUS, type Branch, type Metrics } from './messages.ts';

type Worlds = ReadonlyMap<string, World>;

export function buildTree(rootId: string, worlds: Worlds): Branch[] {
  const hopsById = new Map<string, number>();
  for (const { id, peers } of worlds.values()) {
    const root = peers.get(rootId);
    if (root) hopsById.set(id, root.hops);
  }
  const tree: Branch[] = [];
  // A relay just outside the AOI does not list the root. It is added on the way, and so is visited too.
  for (const [id, hops] of hopsById) {
    const via = worlds
      .get(id)
      ?.stats()
      .sites.find(({ peerId }) => peerId === rootId)?.via;
    if (!via) continue;
    tree.push({ id, via, hops });
    if (via !== rootId && !hopsById.has(via)) hopsById.set(via, Math.max(hops - 1, 1));
  }
  return tree;
}

export function measureMetrics(worlds: Worlds): Metrics {
  const positions = [...worlds.values()].map((world) => ({ world, ...world.position }));
  const links: Metrics['links'] = [];
  const total = { owed: 0, seen: 0, listed: 0, ghosts: 0, links: 0, upload: 0 };
  for (const { world, x, y } of positions) {
    for (const other of positions) {
      if (other.world === world || Math.hypot(other.x - x, other.y - y) > AOI_RADIUS) continue;
      total.owed++;
      if (world.peers.has(other.world.id)) total.seen++;
    }
    for (const id of world.peers.keys()) if (!worlds.has(id)) total.ghosts++;
    const stats = world.stats();
    for (const { peerId } of stats.links) if (world.id < peerId) links.push([world.id, peerId]);
    total.listed += world.peers.size;
    total.links += stats.links.length;
    total.upload += stats.bytesSentPerSecond;
  }
  const count = Math.max(worlds.size, 1);
  return {
    links,
    seen: total.owed > 0 ? total.seen / total.owed : 1,
    ghosts: total.ghosts / Math.max(total.listed, 1),
    meanLinkCount: total.links / count,
    meanVisibleCount: total.listed / count,
    uploadBytesPerSecond: total.upload / count,
  };
}
