;;; missing.el --- the primitives that every Emacs has, and spoor lacks  -*- lexical-binding: t -*-

;; Were they unbound, the byte-compiler and linters would warn of each use.  Those of an optional feature stay
;; unbound, since programs ask for it with `fboundp'.

(defconst internal--missing-primitives
  '((bidi-find-overridden-directionality 3 4) (bidi-resolved-levels 0 1) (close-font 1 2)
    (composition-get-gstring 4 4) (compute-motion 7 7) (daemon-initialized 0 0) (declare-equiv-charset 4 4)
    (display--line-is-continued-p 0 0) (display--update-for-mouse-movement 2 2)
    (face-attributes-as-vector 1 1) (find-font 1 2) (font-at 1 3) (font-family-list 0 1) (font-get 2 2)
    (font-get-glyphs 3 4) (font-has-char-p 2 3) (font-match-p 2 2) (font-put 3 3) (font-shape-gstring 2 2)
    (font-spec 0 many) (font-variation-glyphs 2 2) (font-xlfd-name 1 3) (frame--set-was-invisible 2 2)
    (frame-after-make-frame 2 2) (frame-font-cache 0 1) (frame-old-selected-window 0 1)
    (frame-window-state-change 0 1) (handle-switch-frame 1 1) (internal--hash-table-buckets 1 1)
    (internal--hash-table-histogram 1 1) (internal--hash-table-index-size 1 1) (internal--obarray-buckets 1 1)
    (internal-handle-focus-in 1 1) (list-fonts 1 4) (make-frame-invisible 0 2) (make-network-process 0 many)
    (memory-info 0 0) (memory-use-counts 0 0) (menu-bar-menu-at-x-y 2 3)
    (move-point-visually 1 1) (network-interface-info 1 1) (network-interface-list 0 2)
    (network-lookup-address-info 1 3) (newline-cache-check 0 1) (old-selected-window 0 0)
    (open-font 1 3) (posn-at-x-y 2 4) (profiler-memory-log 0 0)
    (profiler-memory-running-p 0 0) (profiler-memory-start 0 0) (profiler-memory-stop 0 0) (query-font 1 1)
    (re--describe-compiled 1 2) (redirect-debugging-output 1 2) (resize-mini-window-internal 1 1)
    (set-frame-height 2 4) (set-frame-position 3 3) (set-frame-size 3 4) (set-frame-width 2 4)
    (set-frame-window-state-change 0 2) (set-minibuffer-window 1 1)
    (set-network-process-option 3 4) (set-quit-char 1 1) (set-window-cursor-type 2 2)
    (subr-type 1 1) (suspend-emacs 0 1)
    (window-cursor-type 0 1) (x-focus-frame 1 2) (x-popup-dialog 2 3)
    (x-popup-menu 2 2))
  "Each (NAME LEAST MOST) is a primitive that only signals `void-function', with its arity.")

(dolist (entry internal--missing-primitives)
  (let* ((least (nth 1 entry))
         (is-variadic (eq (nth 2 entry) 'many))
         (most (if is-variadic least (nth 2 entry))))
    ;; The byte-compiler reads the arity of compiled code only.  This calls the first constant on the other two.
    (fset (car entry)
          (make-byte-code (logior least (if is-variadic 128 0) (ash most 8)) "\300\301\302\"\207"
                          (vector 'signal 'void-function (list (car entry))) (+ most 4)))))
