// @ts-check
// A tree as boxes, each below its caller: what a flame graph and a timeline share.

const LABEL_PIXELS_MIN = 24;
const LEVELS_MAX = 48;
const CALLERS_MAX = 8;
const TALL_LEVELS = 12; // past these, the readout stays in view

/**
 * @template Node
 * @typedef {{node: Node, left: number, width: number, level: number}} Place in fractions of the graph
 */
/**
 * @template Node
 * @typedef {object} Subject what an icicle shows
 * @property {(node: Node) => Node[]} callees from left to right
 * @property {(node: Node) => number} size
 * @property {(caller: Place<Node>, zoomed: Node, pixels: number) => Place<Node>[]} placeCallees
 * @property {(node: Node) => string} label
 * @property {(box: HTMLElement, node: Node) => void} colour
 * @property {(readout: HTMLElement, node: Node) => void} describe
 * @property {(node: Node) => void} [onZoom]
 */

/** @template {{parent?: Node}} Node */
class Icicle {
	/** @type {Map<Node, HTMLElement>} */
	boxes = new Map();
	/** @type {WeakMap<EventTarget, Node>} */
	nodesByBox = new WeakMap();
	/** @type {Node | undefined} */
	described;

	/**
	 * @param {HTMLElement} parent
	 * @param {string} ariaLabel
	 * @param {Subject<Node>} subject
	 * @param {Node} root
	 */
	constructor(parent, ariaLabel, subject, root) {
		this.subject = subject;
		this.root = this.zoomed = this.selected = root;
		this.graph = Object.assign(add(parent, 'div', 'graph'), { tabIndex: 0, role: 'application', ariaLabel });
		this.readout = add(parent, 'output', 'frame');
		this.listen();
	}

	/** @param {Node} zoomed */
	zoom(zoomed) {
		const pixels = this.graph.clientWidth || innerWidth, chain = [zoomed];

		for (let node = zoomed.parent; node && chain.length <= CALLERS_MAX; node = node.parent)
			chain.unshift(node);

		const callers = chain.length - 1, lowest = callers + LEVELS_MAX;
		const placed = chain.map((node, level) => ({ node, left: 0, width: 1, level }));

		for (let i = callers; i < placed.length && placed[i].level < lowest; i++)
			placed.push(...this.subject.placeCallees(placed[i], zoomed, pixels));
		this.zoomed = zoomed;
		this.described = undefined;
		this.boxes.clear();
		this.graph.replaceChildren();
		this.graph.style.setProperty('--levels', String(placed[placed.length - 1].level + 1));
		this.graph.classList.toggle('tall', placed[placed.length - 1].level >= TALL_LEVELS);
		for (const { node, left, width, level } of placed) {
			const box = add(this.graph, 'div', level < callers ? 'caller' : '',
				width * pixels < LABEL_PIXELS_MIN ? '' : this.subject.label(node));

			box.style.cssText = `left:min(${cssPercent(left)},100% - 2px);width:${cssPercent(width)};--level:${level}`;
			box.classList.toggle('cut', level === lowest && this.subject.callees(node).length > 0);
			this.subject.colour(box, node);
			this.boxes.set(node, box);
			this.nodesByBox.set(box, node);
		}
		this.subject.onZoom?.(zoomed);
		this.select(this.boxes.has(this.selected) ? this.selected : zoomed);
	}

	/**
	 * Zooms to a node that is too small, or elsewhere, so that the keys reach them all.
	 * @param {Node | undefined} node
	 */
	select(node) {
		if (!node)
			return;
		this.boxes.get(this.selected)?.classList.remove('selected');
		this.selected = node;
		if (!this.boxes.has(node))
			this.zoom(node);
		this.boxes.get(node)?.classList.add('selected');
		this.describe(node);
	}

	/** @param {Node} node */
	describe(node) {
		if (node === this.described)
			return;
		this.described = node;
		this.readout.replaceChildren();
		this.subject.describe(this.readout, node);
	}

	/** @param {number} offset */
	selectSibling(offset) {
		const siblings = this.selected.parent ? this.subject.callees(this.selected.parent) : [];

		this.select(siblings[siblings.indexOf(this.selected) + offset]);
	}

	selectGreatestCallee() {
		const callees = this.subject.callees(this.selected);
		const sizes = callees.map(node => this.subject.size(node));

		this.select(callees[sizes.indexOf(greatest(sizes))]);
	}

	listen() {
		/** @type {(event: Event) => Node | undefined} */
		const nodeAt = event => this.nodesByBox.get(event.target ?? this.graph);

		// On its way to a link the pointer crosses other boxes, so they are only previewed.
		this.graph.addEventListener('pointermove', event =>
			this.describe(nodeAt(event) ?? this.selected));
		this.graph.addEventListener('pointerleave', () => this.describe(this.selected));
		this.graph.addEventListener('click', event =>
			this.zoom(this.selected = nodeAt(event) ?? this.zoomed));
		onKeys(this.graph, {
			ArrowUp: () => this.select(this.selected.parent),
			ArrowDown: () => this.selectGreatestCallee(),
			ArrowLeft: () => this.selectSibling(-1),
			ArrowRight: () => this.selectSibling(1),
			Enter: () => this.zoom(this.selected),
			Escape: () => this.zoom(this.root),
		});
	}
}
