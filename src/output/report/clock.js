// The page's one clock, which every plot follows.

/** How long a whole run takes to play at the usual speed. */
const PLAYING_SECONDS = 10;

class Clock {
  /**
   * @param {TimeScale} scale
   * @param {HTMLElement} parent
   * @param {() => void} onChange
   */
  constructor(scale, parent, onChange) {
    this.scale = scale;
    this.onChange = onChange;
    /** How far through the run it is, from 0 to 1. */
    this.fraction = 0;
    this.request = 0;
    /** Until someone moves it, the plots do not mark its time. */
    this.isUsed = false;

    const row = addElement(parent, "div", {class: "controls player"});
    this.button = addElement(row, "button", {class: "play"}, "Play");
    this.slider = addElement(row, "input", {type: "range", min: "0", max: "1000", "aria-label": "Time"});
    this.output = addElement(row, "output", {class: "clock", "aria-live": "off"});
    this.speed = addElement(row, "select", {"aria-label": "Speed"});
    if (scale.name === "t") addElement(this.speed, "option", {value: "real"}, "real time");
    for (const speed of [0.1, 0.25, 0.5, 1, 2, 4]) addElement(this.speed, "option", {value: `${speed}`}, `${speed}×`);
    this.speed.value = "1";
    this.button.addEventListener("click", () => this.toggle());
    this.slider.addEventListener("input", () => {
      this.pause();
      this.seek(this.slider.valueAsNumber / Number(this.slider.max));
    });
    this.showTime();
  }

  /** In SI. */
  get time() {
    const {first, last, name} = this.scale;
    const time = this.fraction === 1 ? last : first + this.fraction * (last - first);
    return name === "n" ? Math.round(time) : time;
  }

  get isPlaying() {
    return this.request !== 0;
  }

  toggle() {
    if (this.isPlaying) {
      this.pause();
      this.onChange();
      return;
    }
    if (this.fraction === 1) this.seek(0);
    this.button.textContent = "Pause";
    let before = performance.now();
    const advance = () => {
      // A hidden page gets no frames, and should go on from where it was.
      const seconds = Math.min((performance.now() - before) / 1000, 0.5);
      before = performance.now();
      const {first, last} = this.scale;
      const whole = this.speed.value === "real" ? Math.abs(last - first) : PLAYING_SECONDS / Number(this.speed.value);
      const fraction = Math.min(1, this.fraction + seconds / whole);
      this.request = requestAnimationFrame(advance);
      if (fraction === 1) this.pause();
      this.seek(fraction);
    };
    this.request = requestAnimationFrame(advance);
  }

  pause() {
    cancelAnimationFrame(this.request);
    this.request = 0;
    this.button.textContent = "Play";
  }

  /** @param {number} fraction */
  seek(fraction) {
    this.fraction = fraction;
    this.isUsed = true;
    this.showTime();
    this.onChange();
  }

  showTime() {
    const {name, unit, factor, first, last} = this.scale;
    const step = Math.max(roundStep((factor * Math.abs(last - first)) / 5000), name === "n" ? 1 : 0);
    const label = numberLabel(factor * this.time, step, factor * Math.max(Math.abs(first), Math.abs(last)));
    this.output.textContent = `${name} = ${label} ${unit}`;
    this.slider.value = String(this.fraction * Number(this.slider.max));
    this.slider.setAttribute("aria-valuetext", this.output.textContent);
  }
}
