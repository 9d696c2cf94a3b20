/** A `Map` that evicts its least recently written entry when it exceeds `maxSize`. Reads do not change the order. */
export class BoundedMap<Key, Value> extends Map<Key, Value> {
  private readonly maxSize: number;

  constructor(maxSize: number) {
    super();
    this.maxSize = maxSize;
  }

  override set(key: Key, value: Value): this {
    this.delete(key);
    super.set(key, value);
    if (this.size > this.maxSize) {
      const [oldestKey = key] = this.keys();
      this.delete(oldestKey);
    }
    return this;
  }
}
