/** Six hex digits each, so that two more can be appended for opacity. */
export const COLOURS = {
  background: '#0b1022',
  text: '#e8edfb',
  muted: '#94a0c4',
  aoi: '#dbe4ff',
  iaoi: '#ff7ac6',
  cell: '#7f8cff',
  direct: '#45e0d0',
  turn: '#ff6b57',
  opening: '#94a0c4',
  relayed: '#ffc15e',
  entity: '#a5f06a',
};
