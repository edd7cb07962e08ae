;;; large-texts.el --- random edits of a text that is large enough for its indexes  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(defun piece ()
  (let ((text (nth (below 7) (list "a" "é\n" "\n\n" "日本語" "word " (make-string 3000 ?ü) (make-string 1500 ?\n)))))
    (if (= (below 2) 0) (propertize text 'face (below 4)) text)))

(defun place () (1+ (below (point-max))))

(defun change ()
  (let* ((from (place)) (to (min (point-max) (+ from (below (if (= (below 300) 0) 30000 12))))))
    (goto-char from)
    (let ((kind (below 8)))
      (cond ((< kind 4) (put-text-property from to 'face (below 4)))
            ((= kind 4) (remove-text-properties from to '(face nil)))
            ((= kind 5) (delete-region from to))
            ((or (< (buffer-size) 60000) (= (below 40) 0)) (insert (piece)))))))

(defun look ()
  (goto-char (place))
  (list (position-bytes (point)) (byte-to-position (1+ (below (position-bytes (point-max))))) (char-after)
        (line-number-at-pos) (pos-bol) (pos-eol) (get-text-property (point) 'face)
        (next-single-property-change (point) 'face) (previous-single-property-change (point) 'face)
        (forward-line (- (below 6000) 3000)) (point)))

(set-buffer (get-buffer-create "large"))
(dotimes (_ 12)
  (let ((seen nil))
    (dotimes (step 2500)
      (change)
      (when (= (% step 5) 0) (push (look) seen)))
    (let ((text (buffer-string)) (at 0) (runs 0))
      (while at
        (push (list at (get-text-property at 'face text) (aref text (below (length text)))) seen)
        (setq at (next-single-property-change at 'face text) runs (1+ runs)))
      (princ (format "%d %d %s\n" (buffer-size) runs (md5 (format "%S" seen)))))))
(delete-region 2 (1- (point-max)))
(prin1 (list (buffer-size) (look)))
(erase-buffer)
(insert (propertize "new" 'face 1))
(print (buffer-string))

;; Long keys that differ only where their hashes do not look.
(let ((table (make-hash-table :test 'equal)) (text (make-string 5000 ?a)))
  (dotimes (i 500)
    (let ((key (copy-sequence text)))
      (aset key (* 10 i) ?b)
      (puthash key i table)))
  (aset text 2010 ?b)
  (print (list (hash-table-count table) (gethash text table) (gethash (make-string 5000 ?a) table))))

;; Integers on both sides of each change of method.
(setq integer-width 1000000)
(dolist (n '(500 600 5000 90000))
  (let* ((a (expt -7 (1+ n))) (b (+ (expt 3 n) 11)) (c (- (* a b) 5)))
    (princ (format "%s %s\n" (= a (string-to-number (number-to-string a)))
                   (md5 (format "%d %x %S" c c (mapcar (lambda (f) (list (funcall f c b) (funcall f c (- a)) (funcall f c (/ c 3))))
                                                        '(/ % mod floor ceiling round truncate))))))))
